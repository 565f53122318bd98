#include "sim/sim_backend.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/rig.hpp"

#include <nlohmann/json.hpp>

#include <array>
#include <limits>
#include <map>
#include <sstream>

namespace sharded::test {
namespace {

using detail::copy_kind;
using detail::granule_run;
using words = std::vector<word>;

constexpr sim::cost_model round_costs{
    .per_task = 1, .per_byte = 2, .per_row = 100, .per_nonzero = 1000, .per_scattered_gather = 1e4};

double time_of(rig& on, std::size_t place, const std::function<void()>& enqueue) {
  const auto start = on.mark(place);
  enqueue();
  const auto stop = on.mark(place);
  on->synchronize(*stop);
  return on->elapsed(*start, *stop);
}

detail::task costing(const detail::workload& load) {
  return {.label = "load", .entries = does_nothing(), .load = load};
}

TEST_CASE("work costs its prices over the place's speed", "[SIM-20]") {
  rig on({.speeds = {1, 4}, .costs = round_costs});
  const auto data = on.make(0, words(8));
  const detail::task work = costing({.bytes = 1, .rows = 2, .nonzeros = 3, .scattered_gathers = 4});
  CHECK(time_of(on, 0, [&] { on->submit(on[0], work); }) == 43'203);
  CHECK(time_of(on, 1, [&] { on->submit(on[1], work); }) == 43'203 / 4.0);
  CHECK(time_of(on, 0,
                [&] { on.submit(0, "bytes", {{access_mode::read, data.data(), 4, 3, 8}}); }) == 25);
  CHECK(time_of(on, 0, [&] { static_cast<void>(on.fetch(0, data)); }) == 65);
}

TEST_CASE("places overlap, a place does one thing at a time, and waits delay", "[SIM-21]") {
  for (const std::uint64_t seed : {0U, 1U, 2U}) {
    rig on({.seed = seed, .costs = round_costs});
    const auto sibling = on->make_stream(0, "sibling");
    const auto after = [&on](detail::stream_handle& stream, const std::function<void()>& between) {
      on.sync();
      return time_of(on, 0, [&] {
        on->submit(stream, costing({.rows = 1}));
        between();
        on->submit(on[0], costing({}));
      });
    };
    CHECK(after(on[1], [] {}) == 1);
    CHECK(after(*sibling, [] {}) == 102);
    CHECK(after(on[1], [&on] { on.wait(0, 1); }) == 102);
    CHECK(after(on[1], [&on] { on->synchronize(on[1]); }) == 102);
  }
}

TEST_CASE("the same work measures the same late in a run", "[SIM-20]") {
  rig on;
  const auto measure = [&on](std::size_t rows) {
    return time_of(on, 0, [&] { on->submit(on[0], costing({.rows = rows})); });
  };
  const double early = measure(12'345);
  CHECK(measure(std::size_t{1} << 50U) > 1000);
  CHECK(measure(12'345) == early);
}

TEST_CASE("calls that would fail on a GPU are refused", "[SIM-22]") {
  rig on({.devices = 2, .domains = 1});
  const auto start = on.mark(0);
  on.run(0, [] {});
  const auto stop = on.mark(0);
  const auto untimed = on->make_event(on[0], detail::event_timing::off);
  on->record(*untimed, on[0]);
  const auto until = [&](detail::event_handle& event) {
    return [&on, &start, &event] { static_cast<void>(on->elapsed(*start, event)); };
  };
  check_refused({"synchronize"}, until(*stop));
  on.sync();
  CHECK_NOTHROW(until(*stop)());
  check_refused({"timing enabled"}, until(*untimed));
  check_refused({"different streams"}, until(*on.mark(1)));
  check_refused({"device 0", "device 1"}, [&] { on->record(*stop, on[1]); });

  const auto data = on.make(0, words(4));
  const auto copy_to = [&](void* to) {
    return [&on, data, to] {
      on->copy(on[0], {copy_kind::place_to_place, to, data.data(), 8}, here());
    };
  };
  CHECK_NOTHROW(copy_to(&data[2])());
  check_refused({"overlap"}, copy_to(&data[1]));
  check_refused({"null"}, copy_to(nullptr));
  check_refused({"no place 2"}, [&] { static_cast<void>(on->make_stream(2, "none")); });
  check_refused({"alignment is 3"}, [&] { static_cast<void>(on->allocate(on[0], 8, 3, here())); });
  check_refused({"0 bytes"}, [&] { static_cast<void>(on.allocate(0, 0)); });
  check_refused({"host entry"}, [&] { on->submit(on[0], {}); });
  check_refused({"without a place"}, [&] { static_cast<void>(on->map(8, {}, here())); });
  check_throws(error_code::unsupported, {"CUDA stream"},
               [&] { static_cast<void>(on->borrow_stream(nullptr, 0)); });
}

TEST_CASE("capacity is charged by place, and comes back when the free is enqueued", "[SIM-23]") {
  rig on({.capacities = {128, 64}, .granularity = 64});
  const auto check_full = [&on](std::size_t place, std::string_view phrase) {
    check_throws(error_code::out_of_memory, {phrase, "capacities"},
                 [&] { static_cast<void>(on.allocate(place, 1)); });
  };
  const std::array<granule_run, 3> runs{{{0, 64}, {1, 64}, {0, 64}}};
  const auto taken = on.allocate(0, 1);
  check_throws(error_code::out_of_memory, {"place 0 has no room for 128 bytes"},
               [&] { static_cast<void>(on->map(130, runs, here())); });
  on->free(on[0], taken.data(), here());
  void* const mapping = on->map(130, runs, here());
  check_full(0, "128 of its 128");
  check_full(1, "64 of its 64");
  on->unmap(mapping, here());
  CHECK(on.make(0, words(32)).size() == 32);
  CHECK(on.make(1, words(16)).size() == 16);
}

TEST_CASE("a fault strikes the call that it names, once", "[SIM-24]") {
  rig on({.faults = {.fail_allocation = 2}});
  const auto data = on.make(0, {1});
  check_throws(error_code::out_of_memory, {"fail_allocation"},
               [&] { static_cast<void>(on.allocate(0, 1)); });
  CHECK(on.make(0, {1}).size() == 1);

  on->checker()->inject({.fail_submit = 2, .drop_wait = 1});
  on.submit(0, "set", {touching(access_mode::write, data)});
  check_throws(error_code::backend_failure, {"fetch", "fail_submit"},
               [&] { static_cast<void>(on.fetch(0, data)); });
  on.wait(1, 0);
  check_throws(error_code::hazard, {}, [&] { static_cast<void>(on.fetch(1, data)); });
  on.wait(1, 0);
  CHECK(on.fetch(1, data) == words{1});

  const sim::call_counts counts = on->checker()->counts();
  CHECK(std::array{counts.allocations, counts.submits, counts.waits} ==
        std::array<std::size_t, 3>{3, 6, 2});
  check_refused({"drop_wait is 0"}, [&] { on->checker()->inject({.drop_wait = 0}); });
}

TEST_CASE("options describe the places, or are refused", "[SIM-25]") {
  const auto backend = detail::make_sim_backend({.devices = 2, .domains = max_places / 2});
  REQUIRE(backend->places().size() == max_places);
  CHECK(backend->places()[max_places / 2 + 3].device == 1);
  CHECK(backend->places()[max_places / 2 + 3].domain == 3);

  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const std::map<std::string_view, sim::options> senseless{
      {"devices is 0", {.devices = 0}},
      {"domains is 0", {.domains = 0}},
      {"domains is 1025", {.domains = max_places + 1}},
      {"devices is 9223372036854775809", {.devices = (std::size_t{1} << 63U) + 1}},
      {"speeds has 1", {.speeds = {1}}},
      {"speeds[1] is 0", {.speeds = {1, 0}}},
      {"speeds[0] is inf", {.speeds = {infinity, 1}}},
      {"speeds[0] is nan", {.speeds = {nan, 1}}},
      {"capacities has 3", {.capacities = {1, 1, 1}}},
      {"granularity is 0", {.granularity = 0}},
      {"granularity is 48", {.granularity = 48}},
      {"per_row is -1", {.costs = {.per_row = -1}}},
      {"per_byte is nan", {.costs = {.per_byte = nan}}},
      {"fail_submit is 0", {.faults = {.fail_submit = 0}}}};
  for (const auto& entry : senseless) {
    check_refused({entry.first},
                  [&] { static_cast<void>(detail::make_sim_backend(entry.second)); });
  }
}

nlohmann::json trace_of(rig& on) {
  std::ostringstream text;
  on->checker()->write_trace(text);
  return nlohmann::json::parse(text.str());
}

TEST_CASE("the trace has a track a stream, in modelled time", "[SIM-26]") {
  rig on({.costs = round_costs, .trace = sim::tracing::on});
  CHECK(trace_of(on)["traceEvents"].empty());
  on->submit(on[0], costing({.rows = 1}));
  on.wait(1, 0);
  on.submit(1, "second", {});
  const nlohmann::json trace = trace_of(on);
  CHECK(trace["otherData"]["time"] == "modelled");
  const nlohmann::json& events = trace["traceEvents"];
  REQUIRE(events.size() == 6);
  CHECK(events[3]["args"]["name"] == "place 1 (modelled time)");
  CHECK(events[4]["args"]["name"] == "s1");
  CHECK(events[5]["name"] == "second");
  CHECK(events[5]["pid"] == 1);
  CHECK(events[5]["tid"] == events[4]["tid"]);
  CHECK(events[5]["tid"] != events[2]["tid"]);
  CHECK(events[5]["ts"] == 101e6);
  CHECK(events[5]["dur"] == 1e6);

  rig untraced;
  check_refused({"tracing is off"}, [&] { static_cast<void>(trace_of(untraced)); });
}

TEST_CASE("any label stays text in the trace", "[SIM-27]") {
  using namespace std::string_literals;
  rig on({.speeds = {1e-300, 1}, .costs = {.per_task = 1e300}, .trace = sim::tracing::on});
  const auto read_back = [&on](const std::string& label) {
    on.submit(0, label, {});
    return trace_of(on)["traceEvents"].back()["name"].get<std::string>();
  };
  for (const std::string& valid : {R"("},{\)"s, "\0\n\x1b\x7f\u0085"s, "é€\U0001f600"s, ""s}) {
    CHECK(read_back(valid) == valid);
  }
  CHECK(read_back("a\xff-\xc3") == "a\ufffd-\ufffd");
  CHECK(read_back("\xe2\x82\"") == "\ufffd\ufffd\"");
  CHECK(read_back("\xc0\xaf") == "\ufffd\ufffd");
  CHECK(read_back("\xed\xa0\x80") == "\ufffd\ufffd\ufffd");
  CHECK(read_back("\xf4\x90\x80\x80") == "\ufffd\ufffd\ufffd\ufffd");
}

}  // namespace
}  // namespace sharded::test
