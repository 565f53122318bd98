#include "core/escape.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>

namespace sharded::detail {
namespace {

struct utf8_character {
  char32_t code = 0;
  std::size_t length = 0;  // Zero if the bytes are not UTF-8.
};

utf8_character decode_first(std::string_view text) {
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

enum class escape_style { utf8, ascii, json };

std::string escape(std::string_view text, escape_style style) {
  constexpr std::string_view upper = "0123456789ABCDEF";
  constexpr std::string_view lower = "0123456789abcdef";
  std::string out;
  while (!text.empty()) {
    const auto [code, length] = decode_first(text);
    const std::string_view bytes = text.substr(0, std::max<std::size_t>(length, 1));
    text.remove_prefix(bytes.size());
    if ((code >= ' ' && code <= '~') || (code >= 0xa0 && style != escape_style::ascii)) {
      out += style == escape_style::json && (code == '"' || code == '\\') ? "\\" : "";
      out += bytes;
    } else if (style != escape_style::json) {
      for (const char c : bytes) {
        const auto byte = static_cast<unsigned char>(c);
        out += {'\\', 'x', upper[byte / 16U], upper[byte % 16U]};
      }
    } else if (length == 0) {
      out += "\\ufffd";
    } else {
      out += {'\\', 'u', '0', '0', lower[code / 16], lower[code % 16]};
    }
  }
  return out;
}

}  // namespace

std::string printable(std::string_view text) {
  return escape(text, escape_style::utf8);
}

std::string quote(std::string_view token) {
  constexpr std::size_t longest = 60;
  return '\'' + escape(token.substr(0, longest), escape_style::ascii) +
         (token.size() > longest ? "...'" : "'");
}

std::string json_string(std::string_view text) {
  return '"' + escape(text, escape_style::json) + '"';
}

}  // namespace sharded::detail
