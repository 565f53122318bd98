#include <sharded/core/error.hpp>
#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/core/scalar_argument.hpp>

#include <array>
#include <charconv>
#include <string>

namespace sharded {

std::string_view to_string(error_code code) noexcept {
  switch (code) {
    case error_code::invalid_argument:
      return "invalid_argument";
    case error_code::too_large:
      return "too_large";
    case error_code::out_of_memory:
      return "out_of_memory";
    case error_code::no_device:
      return "no_device";
    case error_code::unsupported:
      return "unsupported";
    case error_code::no_device_code:
      return "no_device_code";
    case error_code::bad_input:
      return "bad_input";
    case error_code::write_failed:
      return "write_failed";
    case error_code::backend_failure:
      return "backend_failure";
    case error_code::hazard:
      return "hazard";
    case error_code::capture:
      return "capture";
  }
  return "unknown";
}

}  // namespace sharded

namespace sharded::detail {
namespace {

/// In the fewest digits that tell it from its neighbours, and a whole number in all of them.
std::string digits_of(long double value) {
  std::array<char, 64> text{};
  const auto write = [&text](auto... number) {
    return std::string(text.data(),
                       std::to_chars(text.data(), text.data() + text.size(), number...).ptr);
  };
  if (std::trunc(value) == value && std::abs(value) <= 0x1p64L) {
    return write(value, std::chars_format::fixed);
  }
  const auto narrow = static_cast<double>(value);
  return static_cast<long double>(narrow) == value ? write(narrow) : write(value);
}

}  // namespace

void refuse_number(std::string_view call, std::string_view name, long double value,
                   const number_limits& limits) {
  const std::string range =
      limits.whole ? concat("a whole number from ", digits_of(limits.least), " to ",
                            digits_of(limits.greatest))
                   : concat("zero or a magnitude from ", limits.least, " to ", limits.greatest);
  refuse(call, name, " is ", digits_of(value), ", which its type cannot hold; give ", range);
}

}  // namespace sharded::detail
