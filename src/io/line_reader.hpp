#pragma once

// From the bytes of a stream to numbered lines of text.

#include <sharded/core/error.hpp>
#include <sharded/detail/core/checks.hpp>

#include <cstddef>
#include <exception>
#include <functional>
#include <iosfwd>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace sharded::detail {

/// Fills the start of a buffer and returns how many bytes it gave, which is zero only at the end.
using byte_source = std::function<std::size_t(std::span<char>)>;

inline constexpr std::size_t max_line_bytes = std::size_t{1} << 20U;

/// Why the line after the blocks that were given out cannot be read.
struct text_error : std::runtime_error {
  text_error(error_code kind, const std::string& cause) : std::runtime_error(cause), code(kind) {}

  error_code code;
};

/// Cuts the text of a stream into blocks of whole lines. It looks at little but their borders, so
/// that the work on each line can be left to other threads.
class block_reader {
 public:
  explicit block_reader(std::istream& in, std::size_t longest_line = max_line_bytes)
      : in_(&in), longest_line_(longest_line) {}

  /// The next `bytes` or more, held in `buffer`, in lines whose endings are whole. There are
  /// fewer only where the text ends or fails, and none after that.
  [[nodiscard]] std::span<char> next(std::vector<char>& buffer, std::size_t bytes);

  /// Throws the `text_error`, or the stream's own exception, that cut the text short. It waits for
  /// this call because an error in the blocks before it comes first.
  void throw_any_error() const;

 private:
  /// Offsets in a buffer: whole lines end at `whole`, and the start of one up to `end`.
  struct extent {
    std::size_t whole = 0;
    std::size_t end = 0;
  };

  std::size_t read(std::span<char> storage);
  void extend(std::span<char> buffer, extent& text);

  std::istream* in_;
  std::size_t longest_line_;
  byte_source source_;
  std::string unfinished_line_;
  std::exception_ptr error_;
  bool ended_ = false;
};

/// Rewrites CRLF, CR and CR CR LF as LF, in place. Python's `csv` module writes the last of
/// these to a text file on Windows.
[[nodiscard]] std::string_view unify_line_ends(std::span<char> block);

/// Splits the text of a stream into lines, in bounded memory, and says where an error is.
class line_reader {
 public:
  /// Messages start with `call` and `name`.
  line_reader(std::string_view call, std::istream& in, std::string_view name,
              std::size_t longest_line = max_line_bytes);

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
  /// `skip`, `next` throws any error that ended them.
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
