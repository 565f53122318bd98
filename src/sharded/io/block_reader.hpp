#pragma once

#include <sharded/core/error.hpp>
#include <sharded/io/byte_source.hpp>

#include <cstddef>
#include <exception>
#include <iosfwd>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace sharded::detail {

inline constexpr std::size_t max_line_bytes = std::size_t{1} << 20U;

/// Why the line after the blocks that were given out cannot be read.
struct text_fault : std::runtime_error {
  text_fault(error_code kind, const std::string& cause) : std::runtime_error(cause), code(kind) {}

  error_code code;
};

/// Cuts the text of a stream into blocks of whole lines. It looks at little but their borders, so
/// that the work on each line can be left to other threads.
class block_reader {
 public:
  explicit block_reader(std::istream& in) : in_(&in) {}

  /// The next `bytes` or more, held in `buffer`, with every line ended by LF, CRLF or CR. There are
  /// fewer only where the text ends or fails, and none after that.
  [[nodiscard]] std::span<char> next(std::vector<char>& buffer, std::size_t bytes);

  /// Throws the `text_fault`, or the stream's own exception, that cut the text short. It waits for
  /// this call because an error in the blocks before it comes first.
  void throw_any_fault() const;

 private:
  /// Offsets in a buffer: whole lines are in `[begin, whole)`, and the start of one up to `end`.
  struct extent {
    std::size_t begin = 0;
    std::size_t whole = 0;
    std::size_t end = 0;
  };

  std::size_t read(std::span<char> room);
  void extend(std::span<char> buffer, extent& text);

  std::istream* in_;
  byte_source source_;
  std::string unfinished_line_;
  std::exception_ptr fault_;
  bool after_cr_ = false;
  bool ended_ = false;
};

/// Rewrites CRLF and CR as LF, in place.
[[nodiscard]] std::string_view unify_line_ends(std::span<char> block);

}  // namespace sharded::detail
