#include "tests/property/three_ranks.hpp"
#include "tests/support/captures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/settings.hpp"
#include "tests/support/verb_checks.hpp"

namespace sharded::test {
namespace {

struct send_only : basic_places_communicator {
  void recv() = delete;
};

/// Any number of ranks, which share places and streams.
local_ranks<places_communicator> many_ranks(const place_group& group, std::size_t count) {
  local_ranks<places_communicator> ranks{&group, {}};
  std::vector<std::size_t> places;
  for (std::size_t rank = 0; rank < count; ++rank) {
    places.push_back(rank % group.size());
    ranks.environments.emplace_back(group, group.stream(places.back(), rank % 5));
  }
  ranks.communicators = make_communicators(group, places);
  return ranks;
}

}  // namespace

TEST_CASE("Each communicator meets its concepts", "[COMM-1]") {
  const auto verbs = []<class Comm>(const Comm* /*type*/) {
    return std::array{communicator<Comm>,    has_all_reduce<Comm>,   has_reduce<Comm>,
                      has_broadcast<Comm>,   has_all_gather<Comm>,   has_gather<Comm>,
                      has_all_to_all<Comm>,  has_all_gather_v<Comm>, has_gather_v<Comm>,
                      has_all_to_all_v<Comm>};
  };
  CHECK(std::ranges::count(verbs(static_cast<places_communicator*>(nullptr)), true) == 10);
  CHECK(std::ranges::count(verbs(static_cast<basic_places_communicator*>(nullptr)), true) == 9);
  CHECK(std::ranges::count(verbs(static_cast<send_only*>(nullptr)), true) == 0);
  CHECK(!has_all_reduce<basic_places_communicator>);
  CHECK(!has_all_reduce<places_communicator, affine_map>);
  CHECK(has_all_reduce<places_communicator, affine_map, compose_maps>);
}

TEST_CASE("A rank is a place of the group or of a list", "[COMM-2][COMM-3]") {
  with_group(3, [](const place_group& group) {
    const auto check_ranks = [&](const auto& comms, const std::vector<std::size_t>& places) {
      REQUIRE(comms.size() == places.size());
      for (std::size_t rank = 0; rank < places.size(); ++rank) {
        const place& where = group.place(places[rank]);
        CHECK(comms[rank].rank() == static_cast<int>(rank));
        CHECK(comms[rank].size() == static_cast<int>(places.size()));
        CHECK(comms[rank].place_index() == places[rank]);
        CHECK(comms[rank].native_handle() == &where);
        CHECK(comms[rank].logical_device().underlying_device() == where.device);
        CHECK((comms[rank].logical_device().context() != nullptr) == on_gpu());
      }
    };
    check_ranks(make_communicators(group), {0, 1, 2});
    check_ranks(make_communicators<basic_places_communicator>(group, {2, 0, 2, 1}), {2, 0, 2, 1});
    check_refused({"make_communicators", "empty"},
                  [&] { static_cast<void>(make_communicators(group, {})); });
    check_refused({"make_communicators", "no place 3"},
                  [&] { static_cast<void>(make_communicators(group, {0, 3})); });
  });
}

TEST_CASE("Every verb matches the model", "[COMM-5][COMM-6][COMM-11]") {
  for (std::size_t kind = 0; kind < verb_count; ++kind) {
    check_on_groups(
        [kind](const place_group& group) {
          // Enough messages for some pair of ranks to have several.
          const std::vector verbs(kind == 0 ? 6 : 1, static_cast<verb>(kind));
          PROPERTY_ASSERT(verbs_match(ranks_of(group, draw(0, 1)), verbs, draw_seed()));
        },
        15);
  }
  check_on_groups(
      [](const place_group& group) {
        std::vector<verb> verbs(draw(0, 8));
        std::ranges::generate(verbs, [] { return static_cast<verb>(draw(0, verb_count - 1)); });
        PROPERTY_ASSERT(verbs_match(many_ranks(group, draw(1, 7)), verbs, draw_seed()));
      },
      50);
}

TEST_CASE("Captured verbs match the model at each launch", "[COMM-16]") {
  check_on_groups(
      [](const place_group& group) {
        std::vector<verb> verbs(verb_count);
        std::ranges::generate(verbs, [kind = 0]() mutable { return static_cast<verb>(kind++); });
        const auto ranks = many_ranks(group, draw(1, 4));
        verb_trial trial(ranks, verbs, draw_seed());
        const recorded work(group, static_cast<captured_by>(draw(0, 1)), [&] { trial.post(); });
        for (int launch = 0; launch < 2; ++launch) {
          trial.load();
          work.launch();
          PROPERTY_ASSERT(trial.right());
        }
      },
      12);
}

TEST_CASE("with_group_guard takes a mutable callable", "[COMM-19]") {
  with_three_ranks([](three_ranks& r) {
    auto pass_next = [&r, next = 0](communicator_guard& guard) mutable {
      r.comm[0].send(guard, r.at(0) + next, 1, 1, r.on(0));
      r.comm[1].recv(guard, r.at(1) + next, 1, 0, r.on(1));
      ++next;
    };
    with_group_guard(r.comm[0], pass_next);
    with_group_guard(r.comm[0], pass_next);
    CHECK(r.data.slice(6, 9).to_host() == std::vector{1, 2, 30});
  });
}

TEST_CASE("A count is of elements, or of bytes for void", "[COMM-6]") {
  with_three_ranks([](three_ranks& r) {
    {
      auto guard = r.comm[0].group_guard();
      r.comm[1].recv(guard, r.at(1), 4, 0, r.on(1));
      r.comm[0].send(guard, r.at(0), 4, 1, r.on(0));
      r.comm[0].send(guard, static_cast<const void*>(r.at(0) + 5), sizeof(int), 2, r.on(0));
      r.comm[2].recv(guard, r.at(2), 1, 0, r.on(2));
    }
    CHECK(r.data.slice(6, 14).to_host() == std::vector{1, 2, 3, 4, 50, 60, 6, 200});
  });
}

TEST_CASE("all_reduce has the bits of the fold in rank order", "[COMM-7]") {
  model::per_rank<float> terms;
  for (std::uint64_t rank = 0; rank < 8; ++rank) {
    terms.push_back(random_values<float>(1500, rank));
  }
  const std::vector<float> fold = model::fold_ranks(terms, std::plus<>());
  CHECK(!same_bits(fold, model::fold_ranks<float>({terms.rbegin(), terms.rend()}, std::plus<>())));
  const auto play = [&](const place_group& group) {
    const auto ranks = ranks_of(group);
    for (int run = 0; run < 3; ++run) {
      sharded_array<float> data = ranks.upload(terms);
      fold_shards(ranks.communicators, data, std::plus<>());
      CHECK(same_bits(data.to_host(), ranks.own(model::per_rank<float>(8, fold))));
    }
  };
  for (std::uint64_t schedule = 0; schedule < 10; ++schedule) {
    with_group(8, play, schedule);
  }
}

TEST_CASE("Folds take more ranks than one kernel does", "[COMM-7][COMM-9]") {
  with_group(3, [](const place_group& group) {
    for (const std::size_t count : {64U, 65U, 127U, 128U, 200U}) {
      CHECK(verbs_match(many_ranks(group, count), std::vector(3, verb::all_reduce), count));
    }
    const auto ranks = many_ranks(group, 70);
    sharded_array<int> data = ranks.upload(model::per_rank<int>(70, {1, 0}));
    const auto reduce_to = [&](int root, std::size_t offset) {
      with_group_guard(ranks.communicators[0], [&](communicator_guard& guard) {
        for (std::size_t rank = 0; rank < 70; ++rank) {
          const array_shard<int> own = data.shard(rank);
          ranks.communicators[rank].reduce(guard, own.data, own.data + offset, 1, std::plus<>(),
                                           root, own.stream);
        }
      });
    };
    check_throws(error_code::too_large, {"reduce", "rank 64", "in place"},
                 [&] { reduce_to(64, 0); });
    reduce_to(64, 1);
    reduce_to(63, 0);
    CHECK(data.slice(126, 130).to_host() == std::vector{70, 0, 1, 70});
  });
}

TEST_CASE("A fold from a host compiler runs on the simulator alone", "[COMM-11]") {
  with_group(2, [](const place_group& group) {
    const auto ranks = ranks_of(group);
    const model::per_rank<affine_map> maps{{{3, 5}}, {{7, 9}}};
    sharded_array<affine_map> data = ranks.upload(maps);
    const auto fold = [&] { fold_shards(ranks.communicators, data, compose_maps()); };
    if (on_gpu()) {
      check_throws(error_code::no_device_code, {"all_reduce", "nvcc"}, fold);
      CHECK(data.to_host() == ranks.own(maps));
    } else {
      fold();
      CHECK(data.to_host() == std::vector(2, model::fold_ranks(maps, compose_maps())[0]));
    }
  });
}

}  // namespace sharded::test
