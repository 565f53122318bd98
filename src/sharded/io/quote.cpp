#include <sharded/io/quote.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>

namespace sharded::detail {
namespace {

unsigned char byte_of(char c) {
  return static_cast<unsigned char>(c);
}

void append_ascii(std::string& out, char c) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  if (byte_of(c) >= ' ' && byte_of(c) <= '~') {
    out += c;
  } else {
    out += {'\\', 'x', digits[byte_of(c) / 16U], digits[byte_of(c) % 16U]};
  }
}

/// The length of the multi-byte character that starts `text`; 0 for none, or for a C1 control.
std::size_t wide_character_length(std::string_view text) {
  const auto length = static_cast<std::size_t>(std::countl_one(byte_of(text[0])));
  if (length < 2 || length > 4 || length > text.size() || text < "\xC2\xA0") {
    return 0;
  }
  const auto continues = [](char c) { return std::countl_one(byte_of(c)) == 1; };
  return std::ranges::all_of(text.substr(1, length - 1), continues) ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::size_t length = wide_character_length(text);
    if (length == 0) {
      append_ascii(out, text[0]);
    }
    out += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out;
}

std::string quote(std::string_view token) {
  constexpr std::size_t longest = 60;
  std::string out = "'";
  for (const char c : token.substr(0, longest)) {
    append_ascii(out, c);
  }
  return out + (token.size() > longest ? "...'" : "'");
}

}  // namespace sharded::detail
