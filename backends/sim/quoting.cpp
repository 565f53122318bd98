#include "sim/quoting.hpp"

#include <array>
#include <bit>
#include <cstddef>

namespace sharded::detail::simulated {
namespace {

struct character {
  char32_t code = 0;
  std::size_t length = 0;  // Zero if the bytes are not UTF-8.
};

character decode_first(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) {
    return {.code = lead, .length = 1};
  }
  if (length == 1 || length > 4 || length > text.size()) {
    return {};
  }
  char32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    const auto byte = static_cast<unsigned char>(next);
    if (std::countl_one(byte) != 1) {
      return {};
    }
    code = (code << 6U) | (byte & 0x3fU);
  }
  constexpr std::array<char32_t, 3> least_of_length{0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < least_of_length.at(length - 2) || code > 0x10ffff || surrogate) {
    return {};
  }
  return {.code = code, .length = length};
}

}  // namespace

std::string quote(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string quoted = "\"";
  while (!text.empty()) {
    const auto [code, length] = decode_first(text);
    if (length == 0) {
      quoted += "\\ufffd";
    } else if (code < 0x20 || (code >= 0x7f && code < 0xa0)) {
      quoted += {'\\', 'u', '0', '0', hex[code / 16], hex[code % 16]};
    } else if (code == '"' || code == '\\') {
      quoted += {'\\', text.front()};
    } else {
      quoted += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return quoted + '"';
}

}  // namespace sharded::detail::simulated
