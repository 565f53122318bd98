#include <sharded/io/line_reader.hpp>
#include <sharded/io/quote.hpp>

#include <algorithm>
#include <utility>

namespace sharded::detail {
namespace {

// Small enough to stay in cache between being read and being parsed.
constexpr std::size_t block_bytes = std::size_t{1} << 16U;
constexpr std::size_t not_found = std::string_view::npos;

}  // namespace

line_reader::line_reader(std::string_view call, std::istream& in, std::string_view name)
    : context_(concat(call, ": ", printable(name))), in_(&in) {}

std::string line_reader::where(std::size_t line) const {
  return concat(context_, ", line ", std::max<std::size_t>(line, 1));
}

bool line_reader::next_after_refill() {
  buffer_.erase(0, buffer_.size() - unread_.size());
  std::size_t end = not_found;
  while (end == not_found && !ended_) {
    const std::size_t searched = buffer_.size();
    ended_ = !refill();
    end = buffer_.find('\n', searched);
    if (std::min(end, buffer_.size()) > max_line_bytes) {
      fail(error_code::too_large, where(line_ + 1), "the line is longer than ", max_line_bytes,
           " bytes; put each entry on a line of its own");
    }
  }
  if (end == not_found) {
    constexpr char dos_end_of_file = '\x1A';
    end = buffer_.find_last_not_of(dos_end_of_file) + 1;
    buffer_.resize(end);
    if (end == 0) {
      unread_ = {};
      return false;
    }
    buffer_ += '\n';
  }
  unread_ = buffer_;
  take_line(end);
  return true;
}

/// Appends a block to the buffer, which holds the start of one line. False at the end.
bool line_reader::refill() {
  const std::size_t start = buffer_.size();
  buffer_.resize(start + block_bytes);
  std::size_t got = 0;
  try {
    if (!source_) {
      source_ = text_of(*in_);
    }
    got = source_(std::span(buffer_).subspan(start));
  } catch (const source_fault& fault) {
    fail(error_code::bad_input, where(line_ + 1), fault.what());
  }
  buffer_.resize(start + unify_line_ends(std::span(buffer_).subspan(start, got)));
  if (const std::size_t nul = buffer_.find('\0', start); nul != not_found) {
    const auto lines_before = std::ranges::count(std::span(buffer_).first(nul), '\n');
    fail(error_code::bad_input, where(line_ + 1 + static_cast<std::size_t>(lines_before)),
         "a NUL byte: the file is binary, damaged, or UTF-16 without a byte-order mark");
  }
  return got != 0;
}

/// Rewrites CRLF and CR as LF, and returns the block's new size.
std::size_t line_reader::unify_line_ends(std::span<char> block) {
  if (!after_cr_ && std::string_view(block.data(), block.size()).find('\r') == not_found) {
    return block.size();
  }
  std::size_t kept = 0;
  bool after_cr = after_cr_;
  for (const char c : block) {
    if (!std::exchange(after_cr, c == '\r') || c != '\n') {
      block[kept++] = c == '\r' ? '\n' : c;
    }
  }
  after_cr_ = after_cr;
  return kept;
}

}  // namespace sharded::detail
