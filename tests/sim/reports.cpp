#include <sharded/sharded.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"

#include <source_location>

namespace sharded::test {
namespace {

std::source_location in_an_odd_file();

TEST_CASE("a report tells two streams with one name apart", "[SIM-37]") {
  const place_group group = place_group::simulated(1);
  device_scalar<int> value(group, 0);
  group.sync();
  const auto write_on = [&value](const stream& on) {
    launch(on, "write", 1, [](std::size_t) {}, writes(value.data(), 1));
  };
  write_on(group.make_stream(0, "s"));
  check_throws(error_code::hazard, {R"(make stream "s")", R"(wait for another stream "s")"},
               [&] { write_on(group.make_stream(0, "s")); });
  check_throws(error_code::hazard, {R"(make stream "t")", R"(wait for stream "s")"},
               [&] { write_on(group.make_stream(0, "t")); });
  group.sync();
}

TEST_CASE("a report escapes the name of a source file", "[SIM-37]") {
  const auto unwritten = sharded_array<int>::allocate(place_group::simulated(1), 1);
  check_throws(error_code::hazard, {R"(at odd\u001b\u000a.cpp:7)"},
               [&] { static_cast<void>(unwritten.to_host(in_an_odd_file())); });
}

std::source_location in_an_odd_file() {
#line 7 "odd\u001b\n.cpp"
  return std::source_location::current();
}

}  // namespace
}  // namespace sharded::test
