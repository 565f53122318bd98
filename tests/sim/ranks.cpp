#include <sharded/algorithm/bind_engine.hpp>
#include <sharded/algorithm/sort.hpp>
#include <sharded/places/launch.hpp>
#include <sharded/places/place_group.hpp>

#include "tests/sim/mailbox_communicator.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/faults.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/rank_algorithm_checks.hpp"
#include "tests/support/verb_checks.hpp"

#include <future>
#include <numeric>
#include <random>

namespace sharded::test {
namespace {

/// Notes which of its two collectives are called.
template <class Base>
struct noting_communicator : Base {
  void all_gather(communicator_guard& guard, const void* send, void* recv, std::size_t count,
                  const stream& on) const {
    calls->append("g");
    Base::all_gather(guard, send, recv, count, on);
  }

  template <class T, class Op>
    requires has_all_reduce<Base>
  void all_reduce(communicator_guard& guard, const T* send, T* recv, std::size_t count,
                  const Op& op, const stream& on) const {
    calls->append("r");
    Base::all_reduce(guard, send, recv, count, op, on);
  }

  std::string* calls;
};

template <class Base>
std::string collectives_of_reduce() {
  const place_group group = make_group(2);
  std::string calls;
  local_ranks<noting_communicator<Base>> ranks{&group, {}, ranks_of(group).environments};
  for (const Base& comm : make_communicators<Base>(group)) {
    ranks.communicators.push_back({comm, &calls});
  }
  CHECK(engine_trial(ranks, {3, 4}, 1).reduces());
  return calls;
}

/// The simulator runs a task only when the host waits, so these tell whether it has.
bool waits_on_host(const place_group& group, const std::function<void()>& call) {
  const auto ran = std::make_shared<bool>(false);
  for (std::size_t place = 0; place < group.size(); ++place) {
    launch(group.stream(place), "mark", 1, [ran](std::size_t /*i*/) { *ran = true; });
  }
  call();
  const bool waited = *ran;
  group.sync();
  return waited;
}

using bound_call = std::function<void(const engine_binding<int>&)>;

/// Also checks that a failed allocation changes no element.
void check_bound_call(const std::vector<int>& values, const std::vector<int>& expected,
                      const bound_call& call) {
  check_faults([&](place_group& group, const attempt& run) {
    auto array = sharded_array<int>::allocate(group, {2, 1, values.size() - 3});
    bool intact = true;
    run([&] {
      array.copy_from_host(values, blocking::no);
      try {
        call(bind_engine(group, array));
      } catch (const error& failure) {
        intact = failure.code() != error_code::out_of_memory || array.to_host() == values;
        throw;
      }
    });
    return intact && array.to_host() == expected;
  });
}

const bound_call sum_to_fronts = [](const engine_binding<int>& b) {
  reduce(b.communicators, b.environments, b.iterators, b.sizes, b.iterators, 100, std::plus<>());
};
const bound_call running_sum = [](const engine_binding<int>& b) {
  inclusive_scan(b.communicators, b.environments, b.iterators, b.sizes, b.iterators, std::plus<>());
};
const bound_call negate_all = [](const engine_binding<int>& b) {
  transform(b.communicators, b.environments, b.iterators, b.sizes, b.iterators, std::negate<>());
};
const bound_call sort_all = [](const engine_binding<int>& b) {
  sort(b.communicators, b.environments, b.iterators, b.sizes);
};

}  // namespace

TEST_CASE("Ranks must share a device", "[COMM-4]") {
  const place_group group = place_group::simulated(sim::options{.devices = 2, .domains = 2});
  check_refused({"make_communicators", "place 0 is on device 0", "place 2 on device 1"},
                [&] { static_cast<void>(make_communicators(group)); });
  check_refused({"bind_engine", "place 2 on device 1"}, [&] {
    static_cast<void>(bind_engine(group, sharded_array<int>::allocate(group, 8)));
  });
  CHECK(make_communicators(group, {3, 2})[0].logical_device().underlying_device() == 1);
  CHECK(bind_engine(group, sharded_array<int>::allocate(group, {{4, 2}, {4, 3}})).sizes.size() ==
        2);
}

TEST_CASE("Verbs only enqueue", "[COMM-12]") {
  with_group(3, [](const place_group& group) {
    const auto ranks = ranks_of(group);
    for (std::size_t kind = 0; kind < verb_count; ++kind) {
      verb_trial trial(ranks, std::vector(4, static_cast<verb>(kind)), kind);
      trial.load();
      const std::size_t allocations = allocation_count(group);
      CHECK(!waits_on_host(group, [&] { trial.post(); }));
      CHECK(allocation_count(group) == allocations);
      CHECK(trial.right());
    }
    CHECK(waits_on_host(group, [&] { group.sync_stream(1); }));

    const auto comms = make_communicators(group, std::vector<std::size_t>(64));
    auto ones = sharded_array<int>::allocate(group, std::vector(64, shard_spec{.size = 1}));
    fill(group, ones, 1);
    const std::size_t submits = sim::counts(group).submits;
    fold_shards(comms, ones, std::plus<>());
    CHECK(sim::counts(group).submits == submits + 1);
    CHECK(ones.to_host() == std::vector(64, 64));
  });
}

TEST_CASE("Verbs survive each fault", "[COMM-13]") {
  for (std::size_t kind = 0; kind < verb_count; ++kind) {
    const fault_sites sites = check_faults([kind](place_group& group, const attempt& run) {
      const auto ranks = ranks_of(group);
      verb_trial trial(ranks, std::vector(3, static_cast<verb>(kind)), 2);
      run([&] {
        trial.load();
        trial.post();
      });
      return trial.right();
    });
    CHECK(sites.needed_waits > 0);
  }
}

TEST_CASE("The rank algorithms need only send and recv, and one local rank", "[RANKS-4]") {
  check_property(
      [] {
        const std::vector<std::size_t> sizes = draw_sizes(draw(0, 6000), draw(1, 4));
        const std::uint64_t seed = draw_seed();
        mailbox post;
        const auto play = [&](int rank) {
          const place_group group = place_group::simulated(1);
          const mailbox_communicator comm{&post, rank, static_cast<int>(sizes.size()),
                                          make_communicators(group)[0].logical_device()};
          const local_ranks<mailbox_communicator> ranks{&group, {comm}, {{group, group.stream(0)}}};
          const engine_trial trial(ranks, sizes, seed);
          const std::array right{trial.reduces(), trial.scans(), trial.transforms_and_sorts()};
          group.check();
          return right == std::array{true, true, true};
        };
        std::vector<std::future<bool>> threads(sizes.size());
        for (std::size_t rank = 0; rank < sizes.size(); ++rank) {
          threads[rank] = std::async(std::launch::async, play, static_cast<int>(rank));
        }
        PROPERTY_ASSERT(std::ranges::all_of(threads, [](auto& thread) { return thread.get(); }));
      },
      20);
}

TEST_CASE("reduce takes the communicator's all_reduce if there is one", "[RANKS-5]") {
  CHECK(collectives_of_reduce<places_communicator>() == "rr");
  CHECK(collectives_of_reduce<basic_places_communicator>() == "gg");
}

TEST_CASE("Rank algorithms survive each fault", "[RANKS-10][SORT-8]") {
  const std::vector values{5, 3, 6, 1, 4, 2};
  const std::vector<int> sorted = model::sort(values, std::less<>());
  const int total = model::reduce(values, 100, std::plus<>());
  check_bound_call(values, {total, 3, total, total, 4, 2}, sum_to_fronts);
  check_bound_call(values, model::inclusive_scan(values, std::plus<>()), running_sum);
  check_bound_call(values, {-5, -3, -6, -1, -4, -2}, negate_all);
  check_bound_call(values, sorted, sort_all);
  check_faults([&](place_group& group, const attempt& run) {
    auto keys = sharded_array<int>::allocate(group, 6);
    auto moved = sharded_array<int>::allocate(group, {1, 5, 0}, {.color = 1});
    run([&] {
      keys.copy_from_host(values, blocking::no);
      moved.copy_from_host(values, blocking::no);
      sort_by_key(group, keys, moved, {sort_engine::distributed});
    });
    return keys.to_host() == sorted && moved.to_host() == sorted;
  });
}

TEST_CASE("Of the rank algorithms only sort waits on the host", "[RANKS-11]") {
  with_group(3, [](const place_group& group) {
    sharded_array<int> array = upload(group, std::vector(20'000, 1));
    const auto bound = bind_engine(group, array);
    for (const bound_call& call : {sum_to_fronts, running_sum, negate_all}) {
      CHECK(!waits_on_host(group, [&] { call(bound); }));
    }
    CHECK(waits_on_host(group, [&] { sort_all(bound); }));
  });
}

TEST_CASE("The sample sort refuses a comparator that is no order", "[SORT-7]") {
  with_group(2, [](const place_group& group) {
    sharded_array<int> array = upload(group, std::vector{1, 2, 3, 4});
    const auto b = bind_engine(group, array);
    const auto sort_by = [&](bool (*less)(int, int)) {
      sort(b.communicators, b.environments, b.iterators, b.sizes, less);
    };
    check_refused({"sort", "strict weak order"},
                  [&] { sort_by([](int x, int y) { return x + y == 5; }); });
    CHECK(array.to_host() == std::vector{1, 2, 3, 4});
    sort_by([](int x, int y) { return x > y; });
    CHECK(array.to_host() == std::vector{4, 3, 2, 1});
  });
}

TEST_CASE("The automatic sort over several devices is stable on heavy duplicates", "[SORT-13]") {
  const place_group group = place_group::simulated(sim::options{.devices = 3, .domains = 2});
  const std::vector<std::size_t> sizes{9000, 1, 0, 14'000, 300, 6699};
  std::vector<int> positions(30'000);
  std::iota(positions.begin(), positions.end(), 0);
  auto alone = sharded_array<int>::allocate(group, sizes);
  auto keys = sharded_array<int>::allocate(group, sizes);
  auto moved = sharded_array<int>::allocate(group, positions.size());
  std::mt19937_64 random(1);
  // All keys are equal, and then most are one of three.
  for (const std::uint64_t common : {1U, 3U}) {
    std::vector<int> drawn(positions.size());
    std::ranges::generate(drawn, [&] {
      const bool rare = common > 1 && random() % 8 == 0;
      return static_cast<int>(random() % (rare ? 1000 : common));
    });
    alone.copy_from_host(drawn, blocking::no);
    keys.copy_from_host(drawn, blocking::no);
    moved.copy_from_host(positions, blocking::no);
    sort(group, alone);
    sort_by_key(group, keys, moved);
    const std::vector<int> sorted = model::sort(drawn, std::less<>());
    CHECK(alone.to_host() == sorted);
    CHECK(keys.to_host() == sorted);
    CHECK(moved.to_host() == model::sort_by_key(drawn, positions, std::less<>()));
  }
  group.check();
}

TEST_CASE("The automatic sort engine depends on the devices", "[SORT-13]") {
  const auto submits = [](std::size_t devices, sort_engine engine) {
    const place_group group =
        place_group::simulated(sim::options{.devices = devices, .domains = 2 / devices});
    sharded_array<int> array = upload(group, std::vector{4, 2, 3, 1});
    sort(group, array, {engine});
    CHECK(array.to_host() == std::vector{1, 2, 3, 4});
    group.check();
    return sim::counts(group).submits;
  };
  CHECK(submits(1, sort_engine::automatic) == submits(1, sort_engine::shared_address));
  CHECK(submits(2, sort_engine::automatic) == submits(2, sort_engine::distributed));
  CHECK(submits(2, sort_engine::distributed) != submits(2, sort_engine::shared_address));
}

}  // namespace sharded::test
