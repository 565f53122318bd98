#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/sum.hpp>
#include <sharded/places/graph.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"

#include <string>

namespace sharded::test {
namespace {

/// The names of all enumerators up to `last`.
template <class Enum>
std::string names_through(Enum last) {
  std::string names(to_string(Enum{}));
  for (int value = 1; value <= static_cast<int>(last); ++value) {
    names.append(" ").append(to_string(static_cast<Enum>(value)));
  }
  return names;
}

TEST_CASE("an error's code and kind have names", "[API-4]") {
  CHECK(names_through(error_code::capture) ==
        "invalid_argument too_large out_of_memory no_device unsupported no_device_code bad_input "
        "write_failed backend_failure hazard capture");
  CHECK(names_through(capture_error_kind::wrong_thread) ==
        "refused stale not_rearmed wrong_state not_of_graph forbidden_call invalidated merged "
        "unmatched unjoined isolation captured_event wrong_thread");
}

TEST_CASE("unequal lengths are told apart", "[API-5]") {
  with_group(2, [](const place_group& group) {
    sharded_array<double> three = upload(group, std::vector<double>{1, 2, 3});
    sharded_array<double> two = upload(group, std::vector<double>{4, 5});
    check_refused({"an output has 2 elements and an input 3"}, [&] { copy(group, three, two); });
    check_refused({"an output has 3 elements and an input 2"}, [&] { copy(group, two, three); });
    check_refused({"an input has 3 elements and another 2"},
                  [&] { static_cast<void>(dot(group, three, two)); });
    CHECK(dot(group, three.slice(0, 2), two) == 14);
  });
}

TEST_CASE("a scalar that cannot be made is named", "[API-6]") {
  with_group(1, [](const place_group& group) {
    const auto make = [&] { const device_scalar<int> scalar(group); };
    check_throws(error_code::capture, {"device_scalar: "},
                 [&] { static_cast<void>(capture(group, make)); });
    CHECK_NOTHROW(make());
  });
}

}  // namespace
}  // namespace sharded::test
