#pragma once

#include <sharded/core/fail.hpp>
#include <sharded/io/block_reader.hpp>

#include <cstddef>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sharded::detail {

/// Splits the text of a stream at LF, CRLF or CR, in bounded memory, and says where a fault is.
class line_reader {
 public:
  /// Messages start with `call` and `name`.
  line_reader(std::string_view call, std::istream& in, std::string_view name);

  /// Reads `block`, whole lines ended by LF, as the part of `file` after `lines_before` lines.
  /// Another thread may be using `file`.
  line_reader(const line_reader& file, std::string_view block, std::size_t lines_before)
      : context_(file.context_), unread_(block), line_(lines_before) {}

  /// Moves to the next line. False at the end.
  [[nodiscard]] bool next() {
    const std::size_t end = unread_.find('\n');
    if (end == std::string_view::npos) {
      return next_after_refill();
    }
    take_line(end);
    return true;
  }

  /// Hands the next lines over unsplit, as `block_reader::next` does. Once all are counted with
  /// `skip`, `next` throws any fault that ended them.
  [[nodiscard]] std::span<char> take_block(std::vector<char>& buffer, std::size_t bytes);

  void skip(std::size_t lines) noexcept { line_ += lines; }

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

  std::string context_;
  std::optional<block_reader> blocks_;
  std::vector<char> buffer_;
  std::string_view text_;
  std::string_view unread_;
  std::size_t line_ = 0;
};

}  // namespace sharded::detail
