#pragma once

#include <sharded/core/fail.hpp>
#include <sharded/io/byte_source.hpp>

#include <cstddef>
#include <iosfwd>
#include <string>
#include <string_view>

namespace sharded::detail {

inline constexpr std::size_t max_line_bytes = std::size_t{1} << 20U;

/// Splits the text of a stream at LF, CRLF or CR, in bounded memory, and says where a fault is.
class line_reader {
 public:
  /// Messages start with `call` and `name`.
  line_reader(std::string_view call, std::istream& in, std::string_view name);

  /// Moves to the next line. False at the end.
  [[nodiscard]] bool next() {
    const std::size_t end = unread_.find('\n');
    if (end == std::string_view::npos) {
      return next_after_refill();
    }
    take_line(end);
    return true;
  }

  /// The current line without its ending, valid until `next`.
  [[nodiscard]] std::string_view text() const noexcept { return text_; }

  /// The number of the current line, from 1.
  [[nodiscard]] std::size_t line() const noexcept { return line_; }

  /// "call: name, line N", to lead a message.
  [[nodiscard]] std::string where(std::size_t line) const;

  /// Throws `bad_input` for the current line.
  template <class... Parts>
  [[noreturn]] void reject(const Parts&... cause) const {
    fail(error_code::bad_input, where(line_), cause...);
  }

 private:
  void take_line(std::size_t end) {
    text_ = unread_.substr(0, end);
    unread_.remove_prefix(end + 1);
    ++line_;
  }

  bool next_after_refill();
  bool refill();
  std::size_t unify_line_ends(std::span<char> block);

  std::string context_;
  std::istream* in_;
  byte_source source_;
  std::string buffer_;
  std::string_view text_;
  std::string_view unread_;
  std::size_t line_ = 0;
  bool after_cr_ = false;
  bool ended_ = false;
};

}  // namespace sharded::detail
