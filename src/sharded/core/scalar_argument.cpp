#include <sharded/core/fail.hpp>
#include <sharded/core/scalar_argument.hpp>

#include <array>
#include <charconv>
#include <string>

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
