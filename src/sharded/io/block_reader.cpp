#include <sharded/core/fail.hpp>
#include <sharded/io/block_reader.hpp>

#include <algorithm>
#include <utility>

namespace sharded::detail {
namespace {

// Small enough to stay in cache between being read and being searched.
constexpr std::size_t bytes_a_read = std::size_t{1} << 16U;

constexpr bool ends_line(char c) {
  return c == '\n' || c == '\r';
}

}  // namespace

std::span<char> block_reader::next(std::vector<char>& buffer, std::size_t bytes) {
  if (ended_) {
    return {};
  }
  extent text{.end = unfinished_line_.size()};
  buffer.resize(std::max(buffer.size(), text.end));
  std::ranges::copy(unfinished_line_, buffer.begin());
  try {
    while (!ended_ && text.whole - text.begin < bytes) {
      if (buffer.size() < text.end + bytes_a_read) {
        buffer.resize(std::max(text.end, bytes) + (2 * bytes_a_read));
      }
      extend(buffer, text);
    }
    unfinished_line_.assign(buffer.data() + text.whole, text.end - text.whole);
  } catch (...) {
    fault_ = std::current_exception();
    ended_ = true;
  }
  return std::span(buffer).subspan(text.begin, text.whole - text.begin);
}

void block_reader::throw_any_fault() const {
  if (fault_) {
    std::rethrow_exception(fault_);
  }
}

std::size_t block_reader::read(std::span<char> room) {
  try {
    if (!source_) {
      source_ = text_of(*in_);
    }
    return source_(room);
  } catch (const source_fault& fault) {
    throw text_fault(error_code::bad_input, fault.what());
  }
}

/// Adds one read to `text`.
void block_reader::extend(std::span<char> buffer, extent& text) {
  std::span<char> fresh = buffer.subspan(text.end, read(buffer.subspan(text.end, bytes_a_read)));
  if (fresh.empty()) {
    constexpr char dos_end_of_file = '\x1A';
    while (text.end > text.whole && buffer[text.end - 1] == dos_end_of_file) {
      --text.end;
    }
    if (text.end > text.whole) {
      buffer[text.end++] = '\n';
    }
    text.whole = text.end;
    ended_ = true;
    return;
  }
  if (std::exchange(after_cr_, fresh.back() == '\r') && fresh.front() == '\n') {
    // The second half of a CRLF, which is dropped if the first went with the block before.
    text.begin += text.end == 0 ? 1 : 0;
    text.whole = ++text.end;
    fresh = fresh.subspan(1);
  }
  // The lines before a NUL are still given out, since one of them may be at fault first.
  const std::size_t nul = std::string_view(fresh.data(), fresh.size()).find('\0');
  fresh = fresh.first(std::min(nul, fresh.size()));
  const auto first_end = std::ranges::find_if(fresh, ends_line);
  if (text.end - text.whole + static_cast<std::size_t>(first_end - fresh.begin()) >
      max_line_bytes) {
    throw text_fault(error_code::too_large, concat("the line is longer than ", max_line_bytes,
                                                   " bytes; put each entry on a line of its own"));
  }
  text.end += fresh.size();
  if (first_end != fresh.end()) {
    const auto last_end = std::ranges::find_if(fresh.rbegin(), fresh.rend(), ends_line);
    text.whole = text.end - static_cast<std::size_t>(last_end - fresh.rbegin());
  }
  if (nul != std::string_view::npos) {
    throw text_fault(
        error_code::bad_input,
        "a NUL byte: the file is binary, damaged, or UTF-16 without a byte-order mark");
  }
}

std::string_view unify_line_ends(std::span<char> block) {
  const std::string_view text(block.data(), block.size());
  std::size_t kept = std::min(text.find('\r'), text.size());
  bool after_cr = false;
  for (const char c : text.substr(kept)) {
    if (!std::exchange(after_cr, c == '\r') || c != '\n') {
      block[kept++] = c == '\r' ? '\n' : c;
    }
  }
  return text.substr(0, kept);
}

}  // namespace sharded::detail
