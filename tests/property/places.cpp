#include <sharded/places/launch.hpp>
#include <sharded/places/memory_resource.hpp>
#include <sharded/places/place_group.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/not_run.hpp"
#include "tests/support/settings.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <optional>
#include <string>
#include <thread>

namespace sharded::test {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread is running.
class scoped_variable {
 public:
  scoped_variable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) {
      old_ = old;
    }
    setenv(name, value, 1);
  }
  ~scoped_variable() { setenv(name_, old_.c_str(), 1); }

 private:
  const char* name_;
  std::string old_;
};
// NOLINTEND(concurrency-mt-unsafe)

place_group automatic_with(const char* backend, const char* places, const char* seed = "") {
  const scoped_variable first("SHARDED_BACKEND", backend);
  const scoped_variable second("SHARDED_PLACES", places);
  const scoped_variable third("SHARDED_SEED", seed);
  return place_group::automatic();
}

std::vector<std::size_t> index_order(const place_group& group) {
  std::vector<std::size_t> order;
  launch(group.stream(0), "order", 50, [seen = &order](std::size_t i) { seen->push_back(i); });
  group.sync();
  return order;
}

void in_threads(const std::function<void(std::size_t)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (std::size_t i = 0; i < 4; ++i) {
    threads.emplace_back(body, i);
  }
}

TEST_CASE("a group describes its places", "[PLACE-1]") {
  with_group(3, [](const place_group& group) {
    CHECK(group.backend() == settings().backend);
    REQUIRE(group.size() == 3);
    for (std::size_t i = 0; i < 3; ++i) {
      CHECK(group.place(i) == group.places()[i]);
      CHECK(group.place(i).kind == tested_kind());
      CHECK(group.place(i).sm_count >= 1);
      CHECK_FALSE(group.place(i).device_name.empty());
    }
    CHECK(group.place(0).device == 0);
    check_refused({"no place 3"}, [&] { static_cast<void>(group.place(3)); });
    check_refused({"no place 3"}, [&] { static_cast<void>(group.stream(3)); });
    check_refused({"no place 3"}, [&] { const place_scope scope(group, 3); });
    CHECK_NOTHROW(place_scope(group, 2));
  });
}

TEST_CASE("automatic obeys the environment", "[PLACE-2]") {
  const bool has_gpu = place_group::device_count() != 0;
  const place_group plain = automatic_with("", "");
  CHECK(plain.backend() == (has_gpu ? backend_kind::cuda : backend_kind::sim));
  CHECK((has_gpu || plain.size() == 2));
  CHECK(automatic_with("auto", "3").size() == 3);
  CHECK(automatic_with("sim", "").backend() == backend_kind::sim);
  CHECK(automatic_with("cpu", "").backend() == backend_kind::cpu);
  CHECK(automatic_with("cpu", "3").size() == 3);
  CHECK(std::ranges::is_sorted(index_order(automatic_with("sim", "1", "0"))));
  CHECK(index_order(automatic_with("sim", "1", "7")) ==
        index_order(place_group::simulated({.domains = 1, .seed = 7})));
  CHECK(index_order(automatic_with("sim", "1", "7")) != index_order(automatic_with("sim", "1")));
  check_refused({"SHARDED_BACKEND", "gpu"}, [] { automatic_with("gpu", ""); });
  for (const char* count : {"0", "-1", "2x", "1025"}) {
    check_refused({"SHARDED_PLACES", count}, [count] { automatic_with("sim", count); });
  }
  check_refused({"SHARDED_SEED"}, [] { automatic_with("sim", "", "one"); });
}

std::function<void()> green(std::size_t count, int device) {
  return [=] { static_cast<void>(place_group::by_green_contexts(count, device)); };
}

std::function<void()> listed(const std::vector<place_spec>& places) {
  return [=] { static_cast<void>(place_group::by_places(places)); };
}

TEST_CASE("with no GPU, a GPU group is an error", "[PLACE-60]") {
  if (place_group::device_count() != 0) {
    not_run("a machine with no GPU");
    return;
  }
  check_throws(error_code::no_device, {"by_green_contexts", "simulator"}, green(2, 0));
  check_throws(error_code::no_device, {}, listed({place_spec::whole_device(0)}));
  check_throws(error_code::no_device, {}, [] { static_cast<void>(place_group::by_devices()); });
  check_throws(error_code::no_device, {},
               [] { static_cast<void>(place_group::by_locality_domains()); });
  check_throws(error_code::no_device, {"SHARDED_BACKEND"}, [] { automatic_with("cuda", ""); });
}

TEST_CASE("an impossible group is an error", "[PLACE-3]") {
  check_refused({"not 0"}, listed({}));
  if (place_group::device_count() == 0) {
    not_run("a GPU");
    return;
  }
  CHECK(automatic_with("cuda", "2").backend() == backend_kind::cuda);
  check_refused({"not 0"}, green(0, 0));
  check_refused({"not 999"}, green(999, 0));
  check_refused({"no device 99"}, green(2, 99));
  check_refused({"no device -1"}, listed({place_spec::whole_device(-1)}));
  check_refused({"no locality domain 99"}, listed({place_spec::locality_domain(0, 99)}));
  check_refused({"9999 SMs"}, listed({place_spec::green_context(0, 9999)}));
  check_refused({"share SMs"},
                listed({place_spec::green_context(0, 8), place_spec::locality_domain(0, 0)}));
}

TEST_CASE("containers and streams outlive their group", "[PLACE-4]") {
  const std::vector<int> values{1, 2, 3, 4, 5};
  std::optional<place_group> first = make_group(2);
  const sharded_array<int> separate = upload(*first, values);
  const sharded_array<int> contiguous = upload(*first, values, backing::contiguous);
  const stream kept = first->stream(1);
  {
    const place_group second = std::move(*first);
    check_refused({"moved from"}, [&] { first->sync(); });
    CHECK(second.stream(1) == kept);
  }
  first.reset();
  separate.join_into(kept);
  kept.sync();
  CHECK(separate.to_host() == values);
  CHECK(contiguous.to_host() == values);
}

TEST_CASE("streams are pooled by place and color", "[STREAM-1]") {
  const place_group group = make_group(2);
  std::vector<std::optional<stream>> seen(4);
  in_threads([&](std::size_t i) { seen[i] = group.stream(1, 5); });
  CHECK(std::ranges::count(seen, group.stream(1, 5)) == 4);
  CHECK(group.stream(1, 5).place() == 1);
  CHECK(group.stream(1) == group.stream(1, 0));
  CHECK(group.stream(1, 5) != group.stream(1, 4));
  CHECK(group.stream(1, 5) != group.stream(0, 5));
  CHECK(group.make_stream(1) != group.make_stream(1));
  CHECK_NOTHROW(group.stream(0, max_stream_colors - 1));
  check_refused({"color 64"}, [&] { static_cast<void>(group.stream(0, max_stream_colors)); });
}

TEST_CASE("streams of another group are refused", "[STREAM-4]") {
  with_group(2, [](const place_group& group) {
    const stream foreign = place_group::simulated(2).stream(0);
    const auto array = sharded_array<int>::allocate(group, 4);
    const auto uses = [&](const stream& other) {
      return std::vector<std::function<void()>>{
          [&, other] { group.fork_from(other); },
          [&, other] { group.join_into(other); },
          [&, other] { array.fork_from(other); },
          [&, other] { array.join_into(other); },
          [&, other] { make_stream_wait_for(group.stream(1), other); },
          [&, other] { group.stream(1).wait(other.record()); },
          [&, other] { static_cast<void>(sharded_array<int>::allocate(group, {{1, 0, other}})); }};
    };
    for (const auto& call : uses(foreign)) {
      check_refused({"another place_group"}, call);
    }
    for (const auto& call : uses(group.make_stream(0))) {
      CHECK_NOTHROW(call());
    }
  });
}

TEST_CASE("a callable from a host compiler never falls back", "[STREAM-7]") {
  with_group(2, [](const place_group& group) {
    sharded_array<int> array = upload(group, std::vector{1, 2});
    const array_shard<int> shard = array.shard(0);
    const auto call = [&] {
      launch(
          shard.stream, "negate", 1, [data = shard.data](std::size_t i) { data[i] = -data[i]; },
          updates(shard));
    };
    if (on_gpu()) {
      check_throws(error_code::no_device_code, {"negate", "places.cpp", "nvcc"}, call);
    } else {
      call();
    }
    CHECK(array.to_host() == std::vector{on_gpu() ? 1 : -1, 2});
  });
}

TEST_CASE("a memory resource gives aligned memory of its place", "[MEM-1]") {
  with_group(2, [](const place_group& group) {
    const place_memory_resource resource(group, 1);
    const stream on = group.stream(1, 2);
    const std::size_t before = bytes_in_use(group);
    std::vector<int> values(25);
    std::iota(values.begin(), values.end(), 1);
    for (const std::size_t alignment : {4U, 256U, 4096U, 1U << 20U}) {
      // A small block first, so that the next is not aligned by luck.
      void* const spacer = resource.allocate_sync(8);
      const memory_usage other = group.memory_usage(0);
      void* const memory = resource.allocate(on, 100, alignment);
      CHECK(std::bit_cast<std::size_t>(memory) % alignment == 0);
      CHECK(bytes_in_use(group) == before + 108);
      CHECK(group.memory_usage(0) == other);
      auto view = sharded_array<int>::adopt(group, {{static_cast<int*>(memory), 25, 1, on}});
      view.copy_from_host(values);
      CHECK(view.to_host() == values);
      view = {};
      resource.deallocate(on, memory, 100, alignment);
      resource.deallocate_sync(spacer, 8);
    }
    const std::size_t held = group.memory_usage(1).bytes;
    const std::size_t more = group.peak_bytes(1) + 1000;
    resource.deallocate_sync(resource.allocate_sync(more), more);
    CHECK(group.peak_bytes(1) == held + more);
    CHECK(resource.allocate(on, 0) == nullptr);
    CHECK(bytes_in_use(group) == before);
    CHECK(resource == place_memory_resource(group, 1));
    CHECK(resource != place_memory_resource(group, 0));
  });
}

TEST_CASE("a memory resource refuses the impossible", "[MEM-2]") {
  with_group(2, [](const place_group& group) {
    const place_memory_resource resource(group, 0);
    const auto ask = [&](std::size_t place, std::size_t bytes, std::size_t alignment) {
      return [=, &group] {
        const stream on = group.stream(place);
        resource.deallocate(on, resource.allocate(on, bytes, alignment), bytes, alignment);
      };
    };
    check_refused({"alignment is 3"}, ask(0, 8, 3));
    check_refused({"alignment is 0"}, ask(0, 8, 0));
    check_refused({"place 1", "place 0"}, ask(1, 8, 8));
    check_throws(error_code::too_large, {}, ask(0, std::numeric_limits<std::size_t>::max(), 8));
    check_throws(error_code::out_of_memory, {"bytes"}, ask(0, std::size_t{1} << 46U, 8));
    CHECK_NOTHROW(ask(0, 8, 8)());
  });
}

/// Cannot be moved, and counts its lifetimes.
class counted_state {
 public:
  explicit counted_state(std::atomic<int>& alive) : alive_(&alive) { ++*alive_; }
  counted_state(counted_state&&) = delete;
  ~counted_state() { --*alive_; }

 private:
  std::atomic<int>* alive_;
};

TEST_CASE("lib_state is built once a place, type and group", "[STATE-1]") {
  std::atomic<int> alive = 0;
  const auto make = [&alive] {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return counted_state(alive);
  };
  const place_group group = make_group(2);
  const place_group other = place_group::simulated(2);
  std::vector<const counted_state*> seen(4);
  CHECK(alive == 0);
  in_threads([&](std::size_t i) { seen[i] = &group.lib_state<counted_state>(0, make); });
  CHECK(alive == 1);
  CHECK(std::ranges::count(seen, seen[0]) == 4);
  CHECK(&group.lib_state<counted_state>(1, make) != seen[0]);
  CHECK(&other.lib_state<counted_state>(0, make) != seen[0]);
  CHECK(alive == 3);
  group.lib_state<int>(0) = 7;
  CHECK(group.lib_state<int>(0) == 7);
  CHECK(group.lib_state<long>(0) == 0);
  check_refused({"no place 2"}, [&] { static_cast<void>(group.lib_state<int>(2)); });
}

TEST_CASE("lib_state follows a moved group and dies with it", "[STATE-2]") {
  struct holder {
    counted_state counter;
    stream kept;
    sharded_array<int> array;
  };
  std::atomic<int> alive = 0;
  place_group group = make_group(2);
  const auto make = [&] {
    return holder{.counter = counted_state(alive),
                  .kept = group.stream(0),
                  .array = sharded_array<int>::allocate(group, 8)};
  };
  const holder* const first = &group.lib_state<holder>(0, make);
  place_group moved = std::move(group);
  CHECK(&moved.lib_state<holder>(0, make) == first);
  CHECK(alive == 1);
  moved = place_group::simulated(1);
  CHECK(alive == 0);
}

TEST_CASE("a lib_state factory may use the group, or throw", "[STATE-3]") {
  const place_group group = make_group(2);
  CHECK_THROWS_AS(group.lib_state<int>(0, []() -> int { throw std::logic_error("no"); }),
                  std::logic_error);
  check_refused({"lib_state"}, [&] {
    static_cast<void>(group.lib_state<int>(0, [&] { return group.lib_state<int>(0); }));
  });
  const auto from_others = [&] {
    return static_cast<int>(group.stream(1, 3).place()) + group.lib_state<int>(1, [] { return 4; });
  };
  CHECK(group.lib_state<int>(0, from_others) == 5);
}

}  // namespace
}  // namespace sharded::test
