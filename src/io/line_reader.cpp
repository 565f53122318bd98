#include "io/line_reader.hpp"

#include <sharded/detail/core/checks.hpp>

#include "core/escape.hpp"
#include "io/other_formats.hpp"

#include <iconv.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <istream>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace sharded::detail {
namespace {

class inflater {
 public:
  explicit inflater(byte_source compressed) : compressed_(std::move(compressed)) {
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_wrapper) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  inflater(const inflater&) = delete;
  inflater& operator=(const inflater&) = delete;
  ~inflater() { inflateEnd(&stream_); }

  std::size_t read(std::span<char> buffer) {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = static_cast<uInt>(buffer.size());
    while (stream_.avail_out == buffer.size() && (in_member_ || start_member())) {
      const bool more_input = fill();
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status == Z_STREAM_END) {
        in_member_ = false;
      } else if (status == Z_BUF_ERROR && !more_input) {
        throw text_error(error_code::bad_input,
                         "the gzip data is truncated; copy or download the file again");
      } else if (status != Z_OK) {
        throw text_error(error_code::bad_input,
                         concat("the gzip data is damaged (",
                                stream_.msg != nullptr ? stream_.msg : zError(status),
                                "); copy or download the file again"));
      }
    }
    return buffer.size() - stream_.avail_out;
  }

 private:
  /// Whether there is input left.
  bool fill() {
    if (stream_.avail_in == 0) {
      stream_.avail_in = static_cast<uInt>(compressed_(input_));
      stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
    }
    return stream_.avail_in != 0;
  }

  /// Whether another member follows. Zeros after a member are padding, as they are to gzip itself.
  bool start_member() {
    while (fill() && *stream_.next_in == 0) {
      ++stream_.next_in;
      --stream_.avail_in;
    }
    in_member_ = stream_.avail_in != 0;
    inflateReset(&stream_);
    return in_member_;
  }

  byte_source compressed_;
  std::vector<char> input_ = std::vector<char>(std::size_t{1} << 16U);
  z_stream stream_{};
  bool in_member_ = true;
};

/// The contents of every member of a gzip file, with their checksums verified.
byte_source gunzip(byte_source compressed) {
  return [state = std::make_shared<inflater>(std::move(compressed))](std::span<char> buffer) {
    return state->read(buffer);
  };
}

constexpr std::string_view gzip_magic = "\x1F\x8B";

byte_source bytes_of(std::istream& in) {
  if (in.fail()) {
    throw text_error(error_code::bad_input, "the stream is not open, or has already failed");
  }
  // The stream's own functions would throw at the end if the caller has set an exception mask.
  return [&in](std::span<char> buffer) {
    try {
      return static_cast<std::size_t>(in.rdbuf()->sgetn(buffer.data(), std::ssize(buffer)));
    } catch (const std::ios_base::failure& failure) {
      throw text_error(error_code::bad_input, concat("reading failed: ", failure.code().message()));
    }
  };
}

/// The next `count` bytes, or fewer at the end.
std::string take(const byte_source& source, std::size_t count) {
  std::string bytes(count, '\0');
  std::size_t size = 0;
  while (size < count) {
    const std::size_t got = source(std::span(bytes).subspan(size));
    if (got == 0) {
      break;
    }
    size += got;
  }
  bytes.resize(size);
  return bytes;
}

byte_source prepend(std::string head, byte_source rest) {
  return [head = std::move(head), rest = std::move(rest)](std::span<char> buffer) mutable {
    if (head.empty()) {
      return rest(buffer);
    }
    const std::size_t count = head.copy(buffer.data(), buffer.size());
    head.erase(0, count);
    return count;
  };
}

/// UTF-16 that starts with a byte-order mark, as UTF-8.
byte_source from_utf16(byte_source wide) {
  iconv_t opened = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    throw text_error(error_code::bad_input,
                     concat("cannot decode UTF-16: ", std::generic_category().message(errno)));
  }
  return [wide = std::move(wide), converter = std::shared_ptr<void>(opened, iconv_close),
          input = std::string()](std::span<char> buffer) mutable {
    // Two bytes become at most three.
    input += take(wide, (buffer.size() / 2) - input.size());
    char* from = input.data();
    char* to = buffer.data();
    std::size_t unread = input.size();
    std::size_t unfilled = buffer.size();
    iconv(converter.get(), &from, &unread, &to, &unfilled);
    input.erase(0, input.size() - unread);
    if (unfilled == buffer.size() && unread != 0) {
      throw text_error(error_code::bad_input,
                       "the UTF-16 text is damaged, or truncated in the middle of a character");
    }
    return buffer.size() - unfilled;
  };
}

/// The text in a stream: inflated if it is gzip, out of UTF-16, and without a byte-order mark.
/// Archives and other binary formats are refused by name.
byte_source text_of(std::istream& in) {
  constexpr std::size_t head_size = 512;
  byte_source source = bytes_of(in);
  std::string head = take(source, head_size);
  if (head.starts_with(gzip_magic)) {
    source = gunzip(prepend(head, std::move(source)));
    head = take(source, head_size);
  }
  if (const std::optional<std::string> format = binary_format_of(head)) {
    throw text_error(error_code::bad_input, concat("this is ", *format));
  }
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) {
    return from_utf16(prepend(head, std::move(source)));
  }
  constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
  while (head.starts_with(utf8_mark)) {
    head.erase(0, utf8_mark.size());
  }
  return prepend(head, std::move(source));
}

// Small enough to stay in cache between being read and being searched.
constexpr std::size_t bytes_per_read = std::size_t{1} << 16U;

constexpr bool ends_line(char c) {
  return c == '\n' || c == '\r';
}

constexpr std::size_t most_crs_before_lf = 2;

/// How many CRs at the end of `text` would be one line end with an LF that came next.
std::size_t open_crs(std::span<const char> text) {
  const auto tail = text.last(std::min(text.size(), most_crs_before_lf));
  return tail.size() - (std::string_view(tail.data(), tail.size()).find_last_not_of('\r') + 1);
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
    while (!ended_ && text.whole < bytes) {
      if (buffer.size() < text.end + bytes_per_read) {
        buffer.resize(std::max(text.end, bytes) + (2 * bytes_per_read));
      }
      extend(buffer, text);
    }
    unfinished_line_.assign(buffer.data() + text.whole, text.end - text.whole);
  } catch (...) {
    error_ = std::current_exception();
    ended_ = true;
  }
  return std::span(buffer).first(text.whole);
}

void block_reader::throw_any_error() const {
  if (error_) {
    std::rethrow_exception(error_);
  }
}

std::size_t block_reader::read(std::span<char> storage) {
  if (!source_) {
    source_ = text_of(*in_);
  }
  return source_(storage);
}

/// Adds one read to `text`.
void block_reader::extend(std::span<char> buffer, extent& text) {
  std::span<char> fresh = buffer.subspan(text.end, read(buffer.subspan(text.end, bytes_per_read)));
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
  // A line that ended the last read in CR is not yet whole, so its end is looked at again.
  const std::size_t held = open_crs(buffer.first(text.end).subspan(text.whole));
  text.end -= held;
  fresh = buffer.subspan(text.end, held + fresh.size());
  // The lines before a NUL are still given out, since one of them may be at fault first.
  const std::size_t nul = std::string_view(fresh.data(), fresh.size()).find('\0');
  fresh = fresh.first(std::min(nul, fresh.size()));
  const auto first_end = std::ranges::find_if(fresh, ends_line);
  if (text.end - text.whole + static_cast<std::size_t>(first_end - fresh.begin()) > longest_line_) {
    throw text_error(error_code::too_large, concat("the line is longer than ", longest_line_,
                                                   " bytes; put each entry on a line of its own"));
  }
  const std::size_t open = nul == std::string_view::npos ? open_crs(fresh) : 0;
  const std::span<char> settled = fresh.first(fresh.size() - open);
  if (const auto last_end = std::ranges::find_if(settled.rbegin(), settled.rend(), ends_line);
      last_end != settled.rend()) {
    text.whole = text.end + static_cast<std::size_t>(settled.rend() - last_end);
  }
  text.end += fresh.size();
  if (nul != std::string_view::npos) {
    throw text_error(
        error_code::bad_input,
        "a NUL byte: the file is binary, damaged, or UTF-16 without a byte-order mark");
  }
}

std::string_view unify_line_ends(std::span<char> block) {
  const std::string_view text(block.data(), block.size());
  std::size_t kept = std::min(text.find('\r'), text.size());
  std::size_t crs = 0;
  for (const char c : text.substr(kept)) {
    kept -= c == '\n' ? std::min(crs, most_crs_before_lf) : 0;
    crs = c == '\r' ? crs + 1 : 0;
    block[kept++] = c == '\r' ? '\n' : c;
  }
  return text.substr(0, kept);
}

line_reader::line_reader(std::string_view call, std::istream& in, std::string_view name,
                         std::size_t longest_line)
    : context_(concat(call, ": ", printable(name))), blocks_(std::in_place, in, longest_line) {}

std::string line_reader::where(std::size_t line) const {
  return concat(context_, ", line ", std::max<std::size_t>(line, 1));
}

std::span<char> line_reader::take_block(std::vector<char>& buffer, std::size_t bytes) {
  if (unread_.empty() && blocks_) {
    return blocks_->next(buffer, bytes);
  }
  buffer.assign(unread_.begin(), unread_.end());
  unread_ = {};
  return buffer;
}

bool line_reader::next_after_refill() {
  if (!blocks_) {
    return false;
  }
  unread_ = unify_line_ends(blocks_->next(buffer_, 1));
  if (!unread_.empty()) {
    take_line(unread_.find('\n'));
    return true;
  }
  try {
    blocks_->throw_any_error();
  } catch (const text_error& failure) {
    fail(failure.code, where(line_ + 1), failure.what());
  }
  return false;
}

}  // namespace sharded::detail
