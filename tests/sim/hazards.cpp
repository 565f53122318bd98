#include <sharded/detail/core/checks.hpp>
#include <sharded/places/simulator.hpp>

#include "sim/sim_backend.hpp"
#include "tests/sim/check_hazard.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/rig.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <sstream>

namespace sharded::test {
namespace {

using detail::copy_kind;
using sim::hazard_kind;
using words = std::vector<word>;
using enum access_mode;

// A task, to be submitted when this is called.
std::function<void()> using_on(rig& on, std::size_t place, const memory_access& access) {
  return [&on, place, access] { on.submit(place, "use", {access}); };
}

void check_pending(rig& on, hazard_kind kind, std::initializer_list<std::string_view> phrases) {
  check_hazard(kind, phrases, [&on] { on->throw_pending(); });
  CHECK_NOTHROW(on->throw_pending());
}

std::span<word> map_words(rig& on, std::size_t count) {
  const detail::granule_run run{.place = 0, .bytes = on->granularity()};
  return {static_cast<word*>(on->map(count * sizeof(word), {&run, 1}, here("map"))), count};
}

TEST_CASE("each unordered pair of accesses has its kind, and a wait mends it",
          "[SIM-2][SIM-3][SIM-35]") {
  struct race {
    access_mode first;
    access_mode second;
    hazard_kind kind;
  };
  for (const race& pair : {race{write, read, hazard_kind::read_after_write},
                           race{write, update, hazard_kind::read_after_write},
                           race{update, read, hazard_kind::read_after_write},
                           race{update, update, hazard_kind::read_after_write},
                           race{read, write, hazard_kind::write_after_read},
                           race{read, update, hazard_kind::write_after_read},
                           race{write, write, hazard_kind::write_after_write},
                           race{update, write, hazard_kind::write_after_write}}) {
    rig on;
    const auto data = on.make(0, words(4));
    const auto other = on.make(0, words(4));
    on.submit(0, "first", {touching(pair.first, data)});
    int runs = 0;
    const auto second = [&] {
      on.submit(1, "second", {touching(write, other), touching(pair.second, data)},
                {.host = [&runs](const detail::host_launch&) { ++runs; }});
    };
    check_hazard(pair.kind, {pair.first == update ? R"(update    "first")" : "first"}, second);
    CHECK_NOTHROW(on.submit(0, "not racing the refused task", {touching(read, other)}));
    on.wait(1, 0);
    second();
    on.sync();
    CHECK(runs == 1);
  }
}

TEST_CASE("a report says who, where, which bytes and what to do, for any seed", "[SIM-12]") {
  const std::source_location where = std::source_location::current();
  const std::string at =
      detail::concat("            at ", where.file_name(), ':', where.line(), '\n');
  const std::string expected =
      "read after write: nothing makes \"sum\\u001b\" wait for \"fill\"\n"
      "  write     \"fill\" on stream \"s0\" of place 0\n" +
      at + "  read      \"sum\\u001b\" on stream \"s1\" of place 1\n" + at +
      "  memory    bytes [8, 24) of the 32 allocated by \"allocate\"\n" + at +
      "  fix       between the two calls, make stream \"s1\" of place 1 (the waiter)\n"
      "            wait for stream \"s0\" of place 0 (the earlier one):\n"
      "              make_stream_wait_for(waiter, earlier) or waiter.wait(earlier.record())\n"
      "              container.join_into(waiter), if the first call was on a container\n"
      "              container.fork_from(earlier), if the second call is on a container\n"
      "              or sync(), to wait on the host";
  for (const std::uint64_t seed : {0U, 1U, 2U}) {
    rig on({.seed = seed});
    const auto data = on.allocate(0, 8, where);
    on.submit(0, "fill", {touching(write, data.first(6))}, does_nothing(), where);
    CHECK(check_hazard(hazard_kind::read_after_write, {}, [&] {
            on.submit(1, "sum\x1b", {touching(read, data.subspan(2))}, does_nothing(), where);
          }) == expected);
    on->free(on[0], data.data(), here());
  }
}

TEST_CASE("reads, disjoint slices, empty ranges and interleaved columns do not race", "[SIM-4]") {
  constexpr std::size_t rows = 1'000'000;
  rig on;
  const auto data = on.allocate(0, 2 * rows);
  const auto column = [&data](access_mode mode, std::size_t first, std::size_t step) {
    return memory_access{mode, &data[first], sizeof(word), 2 * rows / step, step * sizeof(word)};
  };
  on.wait(1, 0);
  on.submit(0, "even", {column(write, 0, 2), {write, nullptr, 0}, {write, &data[1], 4, 0}});
  on.submit(1, "odd", {column(write, 1, 2)});
  on.submit(1, "every other odd", {column(update, 3, 4)});
  check_hazard(hazard_kind::read_after_write, {"bytes [24, 28)", "\"even\""},
               using_on(on, 1, column(read, 1, 5)));
  on.sync();
  on.submit(0, "low", {touching(read, data.first(10)), touching(write, data.subspan(10, 5))});
  on.submit(1, "high", {touching(read, data.first(10)), touching(write, data.subspan(15))});
  on.wait(0, 1);
  on->free(on[0], data.data(), here());
  on->throw_pending();
}

TEST_CASE("a race is found among many accesses, when most have finished", "[SIM-2]") {
  rig on;
  const auto data = on.make(0, words(200));
  std::unique_ptr<detail::event_handle> previous = on.mark(0);
  for (std::size_t i = 0; i < data.size(); ++i) {
    on->synchronize(*previous);
    previous = on.mark(0);
    on.submit(0, "one", {touching(write, data.subspan(i, 1))});
    if (i >= 2) {
      on.submit(1, "finished", {touching(read, data.first(i - 1))});
      check_hazard(hazard_kind::read_after_write, {},
                   using_on(on, 1, touching(read, data.first(i))));
    }
  }
}

TEST_CASE("memory exists from its allocation to its free, in stream order", "[SIM-5][SIM-6]") {
  rig on;
  const auto data = on.allocate(0, 4);
  const auto use = using_on(on, 1, touching(write, data));
  check_hazard(hazard_kind::use_before_allocation, {R"(allocate  "allocate" on stream "s0")"}, use);
  on.wait(1, 0);
  on.submit(1, "late", {touching(write, data)},
            {.host = [data](const detail::host_launch&) { data[3] = 7; }});
  SECTION("a free that follows the use") {
    on.wait(0, 1);
    on->free(on[0], data.data(), here("drop"));
    CHECK_NOTHROW(on->throw_pending());
  }
  SECTION("a free that races it") {
    on->free(on[0], data.data(), here("drop"));
    on->synchronize(on[0]);
    check_pending(on, hazard_kind::free_during_use, {"\"late\"", "\"drop\"", "(the waiter)"});
  }
  on.sync();
  for (int i = 0; i < 100; ++i) {
    on->free(on[0], on.allocate(0, 4).data(), here());
  }
  check_hazard(hazard_kind::use_after_free, {"\"drop\"", "bytes [0, 16)"}, use);
  on->free(on[0], data.data(), here("again"));
  check_pending(on, hazard_kind::double_free, {"\"drop\"", "\"again\""});
}

TEST_CASE("a free that races only because a hazard was thrown is not reported", "[SIM-28]") {
  rig on;
  const auto racing_free_after = [&on](const std::function<void(std::span<word>)>& failure) {
    const auto data = on.allocate(0, 1);
    const std::shared_ptr<word> owner(data.data(),
                                      [&on](word* memory) { on->free(on[0], memory, here()); });
    on.wait(1, 0);
    on.submit(1, "use", {touching(write, data)});
    failure(data);
  };
  const auto race = [&on](std::span<word> data) { using_on(on, 0, touching(read, data))(); };
  CHECK_THROWS_AS(racing_free_after(race), sim::hazard_error);
  CHECK_NOTHROW(on->throw_pending());
  CHECK_THROWS(racing_free_after([](std::span<word>) { detail::refuse("other", "failure"); }));
  check_pending(on, hazard_kind::free_during_use, {});
}

TEST_CASE("an unmap needs the host to have waited", "[SIM-6]") {
  rig on;
  const auto safe = map_words(on, 4);
  const auto racing = map_words(on, 4);
  on.submit(1, "use", {touching(write, safe)});
  on->synchronize(on[1]);
  on.submit(1, "use", {touching(write, racing)});
  on->unmap(safe.data(), here());
  CHECK_NOTHROW(on->throw_pending());
  on->unmap(racing.data(), here());
  check_pending(on, hazard_kind::free_during_use, {"on the host", "sync()"});
}

TEST_CASE("a free of the wrong pointer frees nothing", "[SIM-6]") {
  rig on;
  const auto data = on.make(0, {1, 2});
  word local = 0;
  on->free(on[0], &data[1], here());
  check_pending(on, hazard_kind::invalid_free, {"byte 4 of the 8"});
  on->unmap(data.data(), here());
  check_pending(on, hazard_kind::invalid_free, {"byte 0"});
  on->free(on[0], &local, here());
  check_pending(on, hazard_kind::invalid_free, {"not allocated"});
  CHECK(on.fetch(0, data) == words{1, 2});
}

TEST_CASE("a range must lie in known memory", "[SIM-7]") {
  constexpr std::size_t huge = std::numeric_limits<std::size_t>::max();
  rig on;
  const auto data = on.make(0, words(4));
  on.submit(0, "fits", {{read, &data[1], 4, 2, 8}});
  check_hazard(hazard_kind::out_of_bounds, {"bytes [4, 17) of the 16"},
               using_on(on, 0, {read, &data[1], 5, 2, 8}));
  check_hazard(hazard_kind::out_of_bounds, {"overflowed"}, using_on(on, 0, {read, &data[1], huge}));
  check_hazard(hazard_kind::out_of_bounds, {"overflowed"},
               using_on(on, 0, {read, &data[1], 1, huge / 2 + 2, 2}));
  const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(data.data()) - sizeof(word);
  const auto* const before = reinterpret_cast<word*>(start);  // NOLINT(performance-no-int-to-ptr)
  check_hazard(hazard_kind::out_of_bounds, {"bytes [-4, 4) of the 16"},
               using_on(on, 0, {read, before, 8}));
  check_hazard(hazard_kind::unknown_memory, {}, using_on(on, 0, {read, before, 4}));
  const words host(4);
  check_hazard(hazard_kind::unknown_memory, {"16 bytes", "adopt"},
               using_on(on, 0, touching(read, host)));
}

TEST_CASE("a read needs every byte to have been written", "[SIM-8]") {
  rig on;
  const auto data = on.allocate(0, 4);
  on.submit(0, "most", {touching(write, data.first(3))});
  for (const access_mode mode : {read, update}) {
    check_hazard(hazard_kind::uninitialized_read, {"first at byte 12 of the 16"},
                 using_on(on, 0, touching(mode, data)));
  }
  const auto adopted = on->checker()->adopt(std::as_bytes(data.last(1)), here());
  CHECK_NOTHROW(on.submit(0, "all", {touching(read, data)}));
  on->free(on[0], data.data(), here());
}

TEST_CASE("adopted memory is checked across adoptions, and let go of safely", "[SIM-9]") {
  words host(4);
  const std::span<word> all(host);
  rig on;
  auto first = on->checker()->adopt(std::as_bytes(all.first(3)), here("first"));
  auto second = on->checker()->adopt(std::as_bytes(all.last(3)), here("second"));
  on.submit(0, "set", {touching(update, all.first(3))},
            {.host = [all](const detail::host_launch&) { all[2] = 5; }});
  first.reset();
  CHECK(host[2] == 5);
  const auto use = using_on(on, 1, touching(read, all.last(3)));
  check_hazard(hazard_kind::read_after_write, {"bytes [0, 8) of the 12 adopted by \"second\""},
               use);
  on.wait(1, 0);
  use();
  second.reset();
  check_hazard(hazard_kind::unknown_memory, {}, use);
}

TEST_CASE("both sides of a copy are accesses", "[SIM-10]") {
  words host(4);
  rig on;
  const std::array data{on.make(0, words(4)), on.make(1, words(4))};
  const auto upload = [&] {
    on->copy(on[1], {copy_kind::host_to_place, data[1].data(), &host[1], 12}, here("upload"));
  };
  on->copy(on[0], {copy_kind::place_to_host, host.data(), data[0].data(), 8}, here("download"));
  check_hazard(hazard_kind::read_after_write, {"\"download\"", "[0, 4) of the 12 host"}, upload);
  check_hazard(hazard_kind::write_after_read, {"\"download\""},
               using_on(on, 1, touching(write, data[0])));
  on.wait(1, 0);
  CHECK_NOTHROW(upload());
}

TEST_CASE("what was never reported is printed at teardown, with leaks", "[SIM-11]") {
  const auto log_of = [](const sim::options& options, const std::function<void(rig&)>& program) {
    std::ostringstream log;
    {
      rig on(detail::make_sim_backend(options, log));
      program(on);
    }
    return log.str();
  };
  const auto careless = [](rig& on) {
    const auto twice = on.allocate(0, 1);
    on->free(on[0], twice.data(), here());
    on->free(on[0], twice.data(), here());
    for (int i = 0; i < 13; ++i) {
      static_cast<void>(on.allocate(1, 25));
    }
  };
  const std::string log = log_of({}, careless);
  for (const char* phrase : {"double free", "leak", "all of the 100 allocated", "3 more leaks"}) {
    CHECK(log.find(phrase) != std::string::npos);
  }
  CHECK(log_of({}, [](rig& on) { static_cast<void>(on.make(0, {1})); }).empty());
  CHECK(log_of({.hazard_checks = sim::checks::off}, careless).empty());
}

TEST_CASE("with checks off a race is not reported, and waits still order", "[SIM-13]") {
  rig on({.hazard_checks = sim::checks::off});
  const auto data = on.make(0, {1});
  on.submit(0, "set", {touching(write, data)},
            {.host = [data](const detail::host_launch&) { data[0] = 2; }});
  on.submit(1, "racing", {touching(read, data)});
  on.wait(1, 0);
  CHECK(on.fetch(1, data) == words{2});
}

TEST_CASE("a retired range is unmapped once its events have run", "[SIM-22][SIM-33]") {
  rig on;
  const auto data = map_words(on, 4);
  on.submit(1, "use", {touching(write, data)});
  const std::array last_uses{on.mark(1)};
  on->checker()->retire(data.data(), last_uses, here());
  on->unmap(data.data(), here());
  check_refused({"still be in use"}, [&on] { on->throw_pending(); });
  while (!on->finished(*last_uses[0])) {
  }
  on->unmap(data.data(), here());
  CHECK_NOTHROW(on->throw_pending());
}

}  // namespace
}  // namespace sharded::test
