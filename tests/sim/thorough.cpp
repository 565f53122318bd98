#include <sharded/array.hpp>
#include <sharded/places.hpp>

#include "tests/sim/check_hazard.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace sharded::test::thorough {
namespace {

using array = sharded_array<float>;
using floats = std::vector<float>;
using sim::hazard_kind;

// AddressSanitizer would stop these at their lines, before the simulator could report.
[[gnu::no_sanitize_address, gnu::noinline]] void store(float* target, float value) {
  *target = value;
}
[[gnu::no_sanitize_address, gnu::noinline]] void scale(float* target, float factor) {
  *target *= factor;
}
[[gnu::no_sanitize_address, gnu::noinline]] float load(const float* source) {
  return *source;
}

/// Sets SHARDED_SEED, or unsets it, and collects standard error.
class schedule_run {
 public:
  explicit schedule_run(const char* seed = nullptr) { set(seed); }
  schedule_run(const schedule_run&) = delete;
  schedule_run& operator=(const schedule_run&) = delete;
  ~schedule_run() {
    std::cerr.rdbuf(usual_);
    set(before_ ? before_->c_str() : nullptr);
  }

  [[nodiscard]] std::string printed() const { return printed_.str(); }

 private:
  // NOLINTBEGIN(concurrency-mt-unsafe)
  static void set(const char* seed) {
    static_cast<void>(seed != nullptr ? setenv("SHARDED_SEED", seed, 1) : unsetenv("SHARDED_SEED"));
  }
  static std::optional<std::string> get() {
    const char* const seed = std::getenv("SHARDED_SEED");
    return seed != nullptr ? std::optional<std::string>(seed) : std::nullopt;
  }
  // NOLINTEND(concurrency-mt-unsafe)

  std::optional<std::string> before_ = get();
  std::ostringstream printed_;
  std::streambuf* usual_ = std::cerr.rdbuf(printed_.rdbuf());
};

TEST_CASE("a launch that writes what it did not declare is reported", "[SIM-43]") {
  std::set<std::string> reports;
  sim::for_each_schedule(10, [&reports](const place_group& group) {
    array data = upload(group, floats(16, 1));
    floats host(4, 1);
    const array adopted = array::adopt(group, {{.data = host.data(), .size = 4}});
    float* const own = data.shard(0).data;
    const auto report_of = [&](float* target, float value, const memory_access& declared,
                               std::string_view bytes) {
      launch(group.stream(0), "stray", 1, [=](std::size_t) { store(target, value); }, declared);
      return check_hazard(hazard_kind::undeclared_write, {"\"stray\"", bytes, "thorough.cpp"},
                          [&] { group.sync(); });
    };
    reports.insert(
        report_of(own + 4, 1, writes(own, 4), "bytes [16, 20) of the 32 allocated") +
        report_of(own + 1, 1, updates(own, strided{.count = 4, .stride = 2}), "bytes [4, 8)") +
        report_of(data.shard(1).data, 1, writes(own, 8), "bytes [0, 4)") +
        report_of(own + 2, 0.1F, reads(own, 8), "bytes [8, 12)") +
        report_of(&host[3], 0.1F, writes(own, 8), "bytes [12, 16) of the 16 adopted"));
    launch(
        group.stream(0), "one too many", 6, [own](std::size_t i) { scale(own + i, 2); },
        updates(own, 5));
    check_hazard(hazard_kind::undeclared_write, {"one too many"}, [&] { group.sync(); });
  });
  CHECK(reports.size() == 1);
}

TEST_CASE(
    "a launch reads wrong values from what it did not declare, and that memory keeps its values",
    "[SIM-43]") {
  sim::for_each_schedule(3, [](const place_group& group) {
    array in = upload(group, floats(8, 1));
    array out = upload(group, floats(8, 0));
    auto pinned = pinned_array<float>::allocate(group, 8);
    in.copy_to_host(pinned, blocking::no);
    const float* const from = in.shard(0).data;
    float* const to = out.shard(0).data;
    launch(
        group.stream(0), "shift", 4, [=](std::size_t i) { to[i] = load(from + i); }, reads(from, 2),
        writes(to, 4));
    in = array();
    const floats result = out.to_host();
    CHECK((result[0] == 1 && result[1] == 1 && result[2] < 1e-30F && result[4] == 0));
    CHECK(std::ranges::equal(pinned.read(), floats(8, 1)));
  });
}

TEST_CASE("a launch in a graph is held to its declaration too", "[SIM-43]") {
  sim::for_each_schedule(3, [](const place_group& group) {
    array data = upload(group, floats(8, 1));
    float* const own = data.shard(0).data;
    const auto graph_of = [&](std::size_t declared) {
      return capture(group, [&] {
        launch(
            group.stream(0), "fill", 4, [own](std::size_t i) { store(own + i, 2); },
            writes(own, declared));
      });
    };
    graph_of(4).launch();
    CHECK(data.to_host() == floats{2, 2, 2, 2, 1, 1, 1, 1});
    graph_of(2).launch();
    check_hazard(hazard_kind::undeclared_write, {"bytes [8, 16)"}, [&] { group.sync(); });
  });
}

TEST_CASE("a pinned array that another thread fills is not blamed on a launch", "[SIM-43]") {
  sim::for_each_schedule(1, [](const place_group& group) {
    auto staging = pinned_array<float>::allocate(group, 1);
    std::span<float> filling;
    std::jthread([&] { filling = staging.write(); }).join();
    // The other thread's store, at the worst time.
    launch(group.stream(0), "unrelated", 1, [&](std::size_t) { filling[0] = 1; });
    CHECK_NOTHROW(group.sync());
  });
}

TEST_CASE("a test that never waits for a copy is told so", "[SIM-44]") {
  const schedule_run run;
  const auto forgets = [](const place_group& group) {
    floats host(1 << 18);
    upload(group, host).copy_to_host(host, blocking::no);
  };
  check_hazard(hazard_kind::free_during_use,
               {"without waiting for \"copy_to_host\"", "thorough.cpp"},
               [&] { sim::for_each_schedule(2, forgets); });
  CHECK(run.printed().ends_with("SHARDED_SEED=1\n"));
}

/// The order in which a schedule visits some indices.
std::vector<std::size_t> order_under(const place_group& group) {
  std::vector<std::size_t> order;
  launch(group.stream(0), "note", 100, [&order](std::size_t i) { order.push_back(i); });
  group.sync();
  return order;
}

TEST_CASE("a test runs under consecutive seeds, and the one that fails is printed", "[SIM-44]") {
  const auto unlucky = order_under(place_group::simulated(sim::options{.seed = 4}));
  std::size_t calls = 0;
  const auto passes = [&](const place_group& group) {
    ++calls;
    return order_under(group) != unlucky;
  };
  {
    const schedule_run run;
    sim::for_each_schedule(3, passes);
    CHECK(calls == 3);
    CHECK(run.printed().empty());
    check_throws(error_code::hazard, {"seed 4"}, [&] { sim::for_each_schedule(9, passes); });
    CHECK(calls == 7);
    CHECK(run.printed().ends_with("SHARDED_SEED=4\n"));
  }
  const schedule_run run("4");
  CHECK_THROWS(sim::for_each_schedule(9, passes));
  CHECK(calls == 8);
  check_refused({"count is 0"}, [&] { sim::for_each_schedule(0, passes); });
}

TEST_CASE("a schedule fails on what only check finds, and uses the machine given", "[SIM-44]") {
  const schedule_run run;
  const auto frees_early = [](const place_group& group) {
    CHECK(group.size() == 3);
    array data = upload(group, floats(3, 1));
    launch(group.make_stream(0), "late", 1, [](std::size_t) {}, reads(data.shard(0)));
  };
  check_hazard(hazard_kind::free_during_use, {"late"},
               [&] { sim::for_each_schedule(2, frees_early, {.domains = 3, .seed = 8}); });
  CHECK(run.printed().ends_with("SHARDED_SEED=8\n"));
}

}  // namespace
}  // namespace sharded::test::thorough
