#include <sharded/array/sharded_array.hpp>
#include <sharded/detail/kernels/entries.hpp>
#include <sharded/places/launch.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/rig.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <set>
#include <stdexcept>

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#endif

namespace sharded::test {
namespace {

// The order in which the tasks of three streams ran: a to d on the first, and so on.
std::string order_of(std::uint64_t seed) {
  std::string order;
  rig on({.domains = 3, .seed = seed});
  for (const char name : std::string_view("aeibfjcgkdhl")) {
    on.run(static_cast<std::size_t>(name - 'a') / 4, [&order, name] { order += name; });
    if (name == 'b') {
      on.wait(2, 0);
    }
  }
  CHECK(order.empty());
  on.sync();
  return order;
}

TEST_CASE("a seed replays, keeps to streams and waits, and varies the rest", "[SIM-14]") {
  CHECK(order_of(0) == "aeibfjcgkdhl");
  // Pinned, so that a seed from one platform or release replays on another.
  CHECK(order_of(1) == "abefghcdijkl");
  std::set<std::string> orders;
  for (std::uint64_t seed = 1; seed <= 30; ++seed) {
    const std::string order = order_of(seed);
    CHECK(order == order_of(seed));
    for (const std::string_view chain : {"abcd", "efgh", "ijkl", "bj"}) {
      CHECK(std::ranges::is_sorted(chain, {}, [&order](char name) { return order.find(name); }));
    }
    orders.insert(order);
  }
  CHECK(orders.size() > 20);
}

TEST_CASE("some seed exposes a race through an undeclared pointer", "[SIM-15]") {
  std::set<int> racing;
  std::set<int> ordered;
  for (std::uint64_t seed = 1; seed <= 16; ++seed) {
    int value = 0;
    rig on({.seed = seed});
    on.run(0, [&] { value = 1; });
    on.run(1, [&] { racing.insert(value); });
    on.wait(1, 0);
    on.run(1, [&] { ordered.insert(value); });
    on->synchronize(on[1]);
  }
  CHECK(racing == std::set{0, 1});
  CHECK(ordered == std::set{1});
}

TEST_CASE("seed zero visits indices in order, and other seeds do not", "[SIM-15]") {
  for (const std::uint64_t seed : {0U, 1U, 2U}) {
    std::vector<std::size_t> visited;
    rig on({.seed = seed});
    on.submit(0, "visit", {}, detail::make_index_entries(3000, [&visited](std::size_t i) {
                visited.push_back(i);
              }));
    on.sync();
    CHECK(visited.size() == 3000);
    CHECK(std::ranges::is_sorted(visited) == (seed == 0));
  }
}

TEST_CASE("work runs when it is needed, when it piles up, and at the end", "[SIM-16]") {
  std::size_t done = 0;
  {
    rig on({.seed = 0});
    on.run(0, [&done] { ++done; });
    const auto event = on.mark(0);
    on.run(0, [&done] { ++done; });
    CHECK_FALSE(on->finished(*event));
    on->synchronize(*event);
    CHECK(done == 1);
    const auto abandoned = on->make_stream(1, "abandoned");
    for (int i = 0; i < 10'000; ++i) {
      on->submit(*abandoned,
                 {.entries = {.host = [&done](const detail::host_launch&) { ++done; }}});
    }
    CHECK(done > 5000);
    CHECK(done < 10'002);
  }
  CHECK(done == 10'002);
}

TEST_CASE("pending work runs before a hazard or a fault is thrown", "[SIM-31]") {
  rig on;
  const auto data = on.make(0, {1});
  const auto check_settles = [&](error_code code, const sim::faults& faults,
                                 const std::function<void()>& call) {
    bool ran = false;
    on.submit(0, "pending", {touching(access_mode::write, data)},
              {.host = [&ran](const detail::host_launch&) { ran = true; }});
    on->checker()->inject(faults);
    CHECK_FALSE(ran);
    check_throws(code, {}, call);
    CHECK(ran);
  };
  const auto race = [&] { on.submit(1, "racing", {touching(access_mode::read, data)}); };
  check_settles(error_code::hazard, {}, race);
  check_settles(error_code::backend_failure, {.fail_submit = 1}, race);
  check_settles(error_code::out_of_memory, {.fail_allocation = 1},
                [&] { static_cast<void>(on.allocate(0, 1)); });
  check_throws(error_code::hazard, {}, race);
}

TEST_CASE("a group that an exception destroys drops its pending work", "[SIM-32]") {
  using array = sharded_array<int>;
  int runs = 0;
  const auto leave_work = [&runs](const place_group& group) {
    launch(group.stream(0), "pending", 1, [&runs](std::size_t) { ++runs; });
    // The end of a group waits for a retired range.
    static_cast<void>(array::allocate_contiguous(group, 2));
  };
  const auto unwind = [&](const std::function<void(const place_group&)>& before) {
    const place_group group = place_group::simulated(2);
    before(group);
    leave_work(group);
    throw std::domain_error("the caller's own");
  };
  CHECK_THROWS_AS(unwind([](const place_group&) {}), std::domain_error);
  array survivor;
  const auto with_state = [&survivor](const place_group& group) {
    static_cast<void>(group.lib_state<int>(0));
    survivor = array::allocate(group, 2);
  };
  CHECK_THROWS_AS(unwind(with_state), std::domain_error);
  check_refused({"dropped"}, [&] { static_cast<void>(survivor.to_host()); });
  CHECK(runs == 0);
  leave_work(place_group::simulated(2));
  CHECK(runs == 1);
}

TEST_CASE("a task's exception is thrown once, and later work runs", "[SIM-17]") {
  int later = 0;
  rig on;
  for (int i = 0; i < 2; ++i) {
    on.run(0, [] { throw std::domain_error("from a task"); });
  }
  on.run(0, [] { throw std::range_error("from another call"); });
  on.run(0, [&later] { ++later; });
  CHECK_THROWS_AS(on->synchronize(on[0]), std::domain_error);
  CHECK(later == 1);
  CHECK_THROWS_AS(on->throw_pending(), std::range_error);
  CHECK_NOTHROW(on.sync());

  on.run(0, [&on] { on->synchronize(on[0]); });
  check_refused({"inside a task"}, [&on] { on.sync(); });
}

TEST_CASE("a task may own memory that its destruction frees", "[SIM-17]") {
  rig on({.capacities = {4, 4}});
  std::shared_ptr<word> owner(on.allocate(0, 1).data(),
                              [&on](word* memory) { on->free(on[0], memory, here()); });
  on.run(0, [owner = std::move(owner)] { *owner = 1; });
  on.sync();
  CHECK(on.fetch(0, on.make(0, {3})) == std::vector<word>{3});
}

bool is_poison(std::span<const word> two) {
  double value = 0;
  std::memcpy(&value, two.data(), sizeof value);
  return std::isnan(value) && std::isnan(std::bit_cast<float>(two[0]));
}

TEST_CASE("fresh and freed memory is poisoned", "[SIM-18]") {
  rig on;
  const auto data = on.allocate(0, 2);
  CHECK(is_poison(data));
  std::ranges::fill(data, 0);
  on->free(on[0], data.data(), here());
  CHECK_FALSE(is_poison(data));
  on.sync();
#if defined(__SANITIZE_ADDRESS__)
  CHECK(__asan_address_is_poisoned(data.data()) == 1);
  CHECK(__asan_address_is_poisoned(on.make(0, {1}).data() + 1) == 1);
#else
  CHECK(is_poison(data));
#endif
}

TEST_CASE("large blocks are poisoned at both ends, and pass through the quarantine", "[SIM-18]") {
  rig on;
  for (int i = 0; i < 3; ++i) {
    const auto data = on.allocate(0, std::size_t{33} << 20U);
    CHECK(is_poison(data.first(2)));
    CHECK(is_poison(data.last(2)));
    on.submit(0, "last", {touching(access_mode::write, data.last(1))},
              {.host = [data](const detail::host_launch&) { data.back() = 0; }});
    on->free(on[0], data.data(), here());
  }
  CHECK_NOTHROW(on->throw_pending());
}

TEST_CASE("a freed address is not reused at once, and not held for ever", "[SIM-19]") {
  rig on;
  std::set<const word*> addresses;
  const auto first = on.allocate(0, 1);
  on->free(on[0], first.data(), here());
  for (std::size_t i = 1; i <= 5000; ++i) {
    const auto data = on.allocate(0, 2);
    addresses.insert(data.data());
    on->free(on[0], data.data(), here());
    if (i == 1000) {
      on.sync();
      CHECK(addresses.size() == i);
    }
  }
  // By now the block is forgotten, so nothing can say where it was allocated.
  try {
    on.submit(0, "stale", {touching(access_mode::write, first)});
    FAIL("a stale pointer passed");
  } catch (const error& hazard) {
    CHECK(std::string_view(hazard.what()).find("of the 4 allocated") == std::string_view::npos);
  }
}

}  // namespace
}  // namespace sharded::test
