#include "tests/support/captures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/settings.hpp"
#include "tests/support/verb_checks.hpp"

#include <stdexcept>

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

/// Three ranks that each hold 1 to 6 times ten to the power of the rank.
struct three_ranks {
  explicit three_ranks(const place_group& of) : group(&of) {}

  [[nodiscard]] int* at(std::size_t rank) { return data.shard(rank).data; }
  [[nodiscard]] stream on(std::size_t rank) const { return group->stream(rank); }
  void sum(communicator_guard& guard, std::size_t rank, std::size_t count = 1) {
    comm[rank].all_reduce(guard, at(rank), at(rank), count, std::plus<>(), on(rank));
  }
  /// Checks that nothing has been written, and that a collective works.
  void check_usable() {
    CHECK(data.to_host() == values);
    CHECK(verbs_match(local_ranks<places_communicator>{group, comm, ranks_of(*group).environments},
                      {verb::all_reduce, verb::message}, 1));
  }

  const place_group* group;
  std::vector<places_communicator> comm = make_communicators(*group);
  std::vector<int> values{1, 2, 3, 4, 5, 6, 10, 20, 30, 40, 50, 60, 100, 200, 300, 400, 500, 600};
  sharded_array<int> data = upload(*group, values);
};

void with_three_ranks(const std::function<void(three_ranks&)>& body) {
  with_group(3, [&body](const place_group& group) {
    three_ranks ranks(group);
    body(ranks);
  });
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

TEST_CASE("A guard that is only partly in a capture is refused", "[COMM-16]") {
  with_three_ranks([](three_ranks& r) {
    const auto pass_on = [&](communicator_guard& guard, std::size_t to) {
      r.comm[0].send(guard, r.at(0), 1, static_cast<int>(to), r.on(0));
      r.comm[to].recv(guard, r.at(to) + to, 1, 0, r.on(to));
    };
    begin_capture(r.on(0));
    CHECK(
        is_refused([&] { with_group_guard(r.comm[0], [&](auto& guard) { pass_on(guard, 2); }); }));
    make_stream_wait_for(r.on(1), r.on(0));
    with_group_guard(r.comm[0], [&](auto& guard) { pass_on(guard, 1); });
    make_stream_wait_for(r.on(0), r.on(1));
    end_capture(r.on(0)).launch(r.on(0));
    r.group->fork_from(r.on(0));
    r.values[7] = r.values[0];
    r.check_usable();
  });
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

TEST_CASE("A call without its match is refused", "[COMM-8]") {
  with_three_ranks([](three_ranks& r) {
    const auto refused = [&](std::initializer_list<std::string_view> words,
                             const std::function<void(communicator_guard&)>& post) {
      check_refused(words, [&] { with_group_guard(r.comm[0], post); });
      {
        auto guard = r.comm[1].group_guard();
        post(guard);
      }
      check_refused(words, [&] { r.group->check(); });
      r.check_usable();
    };
    refused({"all_reduce", "by rank 0, rank 2 but not by rank 1"}, [&](communicator_guard& guard) {
      for (const std::size_t rank : {0U, 1U, 2U, 2U, 0U}) {
        r.sum(guard, rank);
      }
    });
    refused({"send", "rank 2 made 1 sends to rank 0, which made 0"},
            [&](communicator_guard& guard) { r.comm[2].send(guard, r.at(2), 1, 0, r.on(2)); });
    refused({"recv", "rank 1 made 0 sends to rank 2, which made 1"},
            [&](communicator_guard& guard) { r.comm[2].recv(guard, r.at(2), 0, 1, r.on(2)); });
  });
}

TEST_CASE("Calls that disagree are refused and not kept", "[COMM-9]") {
  with_three_ranks([](three_ranks& r) {
    const places_communicator& comm = r.comm[1];
    const stream on = r.on(1);
    int* const own = r.at(1);
    auto* const floats = reinterpret_cast<float*>(own);
    auto guard = comm.group_guard();
    r.sum(guard, 0);
    check_refused({"all_reduce", "rank 1 sends 2 elements", "rank 0, which expects 1"},
                  [&] { r.sum(guard, 1, 2); });
    check_refused({"all_gather", "rank 1", "rank 0 calls all_reduce"},
                  [&] { comm.all_gather(guard, own, own + 1, 1, on); });
    check_refused({"rank 1 and rank 0", "type or operator"},
                  [&] { comm.all_reduce(guard, floats, floats, 1, std::plus<>(), on); });
    r.sum(guard, 1);
    r.sum(guard, 2);

    r.comm[0].broadcast(guard, r.at(0) + 1, r.at(0) + 1, 1, 0, r.on(0));
    check_refused({"broadcast", "rank 1 names root 1", "rank 0 names root 0"},
                  [&] { comm.broadcast(guard, own + 1, own + 1, 1, 1, on); });
    comm.broadcast(guard, nullptr, own + 1, 1, 0, on);
    r.comm[2].broadcast(guard, nullptr, r.at(2) + 1, 1, 0, r.on(2));

    r.comm[2].send(guard, r.at(2) + 2, 2, 1, r.on(2));
    check_refused({"send", "rank 2 sends 2 elements", "rank 1, which expects 3"},
                  [&] { comm.recv(guard, own + 2, 3, 2, on); });
    check_refused({"recv", "rank 2", "overlaps", "rank 1"},
                  [&] { comm.recv(guard, r.at(2) + 3, 2, 2, on); });
    comm.recv(guard, own + 2, 2, 2, on);
    guard.close();
    CHECK(r.data.slice(6, 12).to_host() == std::vector{111, 2, 300, 400, 50, 60});
  });
}

TEST_CASE("A call with a bad argument is refused", "[COMM-9]") {
  with_three_ranks([](three_ranks& r) {
    const places_communicator& comm = r.comm[1];
    const stream on = r.on(1);
    int* const own = r.at(1);
    const std::vector<std::size_t> ones{1, 1, 1};
    const std::vector<std::size_t> two{1, 2};
    auto guard = comm.group_guard();
    check_refused({"send", "rank 1", "peer 3"}, [&] { comm.send(guard, own, 1, 3, on); });
    check_refused({"recv", "rank 1", "peer -1"}, [&] { comm.recv(guard, own, 1, -1, on); });
    check_refused({"gather", "rank 1", "root 7"}, [&] { comm.gather(guard, own, own, 1, 7, on); });
    check_refused({"gather", "receive buffer of rank 1 is null"},
                  [&] { comm.gather(guard, own, nullptr, 1, 1, on); });
    check_throws(error_code::too_large, {"send", "negative"},
                 [&] { comm.send(guard, own, ~std::size_t{0}, 0, on); });
    check_refused({"all_gather_v", "rank 1 gives 2", "3 ranks"},
                  [&] { comm.all_gather_v(guard, own, 1, own, ones, two, on); });
    check_refused({"gather_v", "rank 1 gives 0"},
                  [&] { comm.gather_v(guard, own, 1, own, nullptr, ones, 1, on); });
    check_refused({"rank 1 sends 2", "rank 1, which expects 1"}, [&] {
      comm.all_gather_v(guard, own, 2, own, ones, std::vector<std::size_t>{2, 3, 4}, on);
    });
    check_refused({"rank 1", "overlaps"},
                  [&] { comm.all_gather_v(guard, own, 1, own, ones, ones, on); });
    check_refused({"rank 1", "overlaps"}, [&] { comm.all_to_all(guard, own, own, 1, on); });
    check_refused({"rank 1", "overlaps"},
                  [&] { comm.all_reduce(guard, own, own + 1, 2, std::plus<>(), on); });
    check_refused({"send", "another place_group"},
                  [&] { comm.send(guard, own, 1, 0, make_group(1).stream(0)); });
    check_refused({"rank 2", "other communicators"},
                  [&] { make_communicators(*r.group)[2].send(guard, own, 1, 0, on); });
    guard.close();
    check_refused({"send", "rank 1", "closed"}, [&] { comm.send(guard, own, 1, 0, on); });
    r.check_usable();
  });
}

TEST_CASE("The ranks of a collective do not overwrite one another's buffers", "[COMM-17]") {
  with_three_ranks([](three_ranks& r) {
    const auto sum_into = [&](const std::array<int*, 3>& results) {
      with_group_guard(r.comm[0], [&](communicator_guard& guard) {
        for (std::size_t rank = 0; rank < 3; ++rank) {
          r.comm[rank].all_reduce(guard, r.at(rank), results[rank], 2, std::plus<>(), r.on(rank));
        }
      });
    };
    check_refused({"all_reduce", "rank 0 receives", "rank 2"},
                  [&] { sum_into({r.at(2) + 1, r.at(1), r.at(2) + 4}); });
    check_refused({"broadcast", "rank 2 receives", "rank 1"}, [&] {
      with_group_guard(r.comm[0], [&](communicator_guard& guard) {
        r.comm[0].broadcast(guard, r.at(0), r.at(0), 2, 0, r.on(0));
        r.comm[1].broadcast(guard, nullptr, r.at(1), 2, 0, r.on(1));
        r.comm[2].broadcast(guard, nullptr, r.at(1) + 1, 2, 0, r.on(2));
      });
    });
    r.check_usable();
    sum_into({r.at(2) + 2, r.at(1), r.at(2) + 4});
    r.data.fork_from(r.on(0));
    CHECK(r.data.slice(12, 18).to_host() == std::vector{100, 200, 111, 222, 111, 222});
  });
}

TEST_CASE("The calls in a guard do not depend on one another", "[COMM-18]") {
  with_three_ranks([](three_ranks& r) {
    const auto pass = [&](communicator_guard& guard, std::size_t from, std::size_t first,
                          std::size_t to, std::size_t target) {
      r.comm[from].send(guard, r.at(from) + first, 2, static_cast<int>(to), r.on(from));
      r.comm[to].recv(guard, r.at(to) + target, 2, static_cast<int>(from), r.on(to));
    };
    const auto sum = [&](communicator_guard& guard, std::size_t first, std::size_t target) {
      for (std::size_t rank = 0; rank < 3; ++rank) {
        r.comm[rank].all_reduce(guard, r.at(rank) + first, r.at(rank) + target, 1, std::plus<>(),
                                r.on(rank));
      }
    };
    const auto refused = [&](std::initializer_list<std::string_view> words,
                             const std::function<void(communicator_guard&)>& post) {
      check_refused(words, [&] { with_group_guard(r.comm[0], post); });
      r.check_usable();
    };
    refused({"recv", "rank 1 receives", "all_reduce of rank 1"}, [&](communicator_guard& guard) {
      pass(guard, 0, 4, 1, 0);
      sum(guard, 1, 2);
    });
    refused({"all_reduce", "rank 2 receives", "send of rank 2"}, [&](communicator_guard& guard) {
      sum(guard, 1, 1);
      pass(guard, 2, 0, 0, 4);
    });
    refused({"all_reduce of rank", "separate guards"}, [&](communicator_guard& guard) {
      sum(guard, 0, 1);
      sum(guard, 1, 2);
    });
    refused({"recv", "rank 1 receives", "send of rank 1"}, [&](communicator_guard& guard) {
      pass(guard, 0, 0, 1, 0);
      pass(guard, 1, 1, 2, 0);
    });
    refused({"recv", "rank 2 receives", "recv of rank 2"}, [&](communicator_guard& guard) {
      pass(guard, 0, 0, 2, 0);
      pass(guard, 1, 0, 2, 1);
    });
    with_group_guard(r.comm[0], [&](communicator_guard& guard) {
      pass(guard, 0, 0, 1, 3);
      pass(guard, 0, 0, 2, 3);
      sum(guard, 0, 2);
    });
    CHECK(r.data.slice(6, 12).to_host() == std::vector{10, 20, 111, 1, 2, 60});
  });
}

TEST_CASE("An exception drops the calls in its guard", "[COMM-10]") {
  with_three_ranks([](three_ranks& r) {
    const auto after_a_whole_sum = [&](const std::function<void(communicator_guard&)>& last) {
      auto guard = r.comm[0].group_guard();
      for (std::size_t rank = 0; rank < 3; ++rank) {
        r.sum(guard, rank);
      }
      last(guard);
    };
    CHECK_THROWS_AS(after_a_whole_sum([](auto& /*guard*/) { throw std::logic_error("mine"); }),
                    std::logic_error);
    check_refused({"exception", "rank 0, rank 1, rank 2"}, [&] { r.group->check(); });
    check_refused({"rank 0", "peer 9"}, [&] {
      after_a_whole_sum([&](auto& guard) { r.comm[0].send(guard, r.at(0), 1, 9, r.on(0)); });
    });
    r.group->check();
    r.check_usable();
    after_a_whole_sum([](auto& /*guard*/) {});
    CHECK(r.data.to_host().front() == 111);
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
