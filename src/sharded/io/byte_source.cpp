#include <sharded/core/fail.hpp>
#include <sharded/io/byte_source.hpp>

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <istream>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace sharded::detail {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view gzip_magic = "\x1F\x8B";

struct foreign_format {
  std::size_t offset;
  std::string_view magic;
  std::string_view cause;
};

constexpr std::array<foreign_format, 9> foreign_formats{{
    {257, "ustar\0"sv, "a tar archive; unpack it with tar -xf and name the .mtx file inside"},
    {257, "ustar  \0"sv, "a tar archive; unpack it with tar -xf and name the .mtx file inside"},
    {0, "PK\x03\x04", "a zip archive or a spreadsheet; unzip it, or save it as text"},
    {0, "BZh", "compressed with bzip2; unpack it with bunzip2"},
    {0, "\xFD\x37zXZ", "compressed with xz; unpack it with unxz"},
    {0, "\x28\xB5\x2F\xFD", "compressed with zstd; unpack it with unzstd"},
    {0, gzip_magic, "compressed with gzip twice; unpack it once with gunzip"},
    {0, "MATLAB ", "a MATLAB .mat file; export it as Matrix Market"},
    {0, "\xFF\xFE\0\0"sv, "UTF-32 text; save it as UTF-8"},
}};

byte_source bytes_of(std::istream& in) {
  if (in.fail()) {
    throw source_fault("the stream is not open, or has already failed");
  }
  // The stream's own functions would throw at the end if the caller has set an exception mask.
  return [&in](std::span<char> buffer) {
    try {
      return static_cast<std::size_t>(in.rdbuf()->sgetn(buffer.data(), std::ssize(buffer)));
    } catch (const std::ios_base::failure& failure) {
      throw source_fault(concat("reading failed: ", failure.code().message()));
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
    throw source_fault(concat("cannot decode UTF-16: ", std::generic_category().message(errno)));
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
      throw source_fault("the UTF-16 text is damaged, or truncated in the middle of a character");
    }
    return buffer.size() - unfilled;
  };
}

}  // namespace

byte_source text_of(std::istream& in) {
  constexpr std::size_t head_size = 512;
  byte_source source = bytes_of(in);
  std::string head = take(source, head_size);
  if (head.starts_with(gzip_magic)) {
    source = gunzip(prepend(head, std::move(source)));
    head = take(source, head_size);
  }
  for (const auto& [offset, magic, cause] : foreign_formats) {
    if (head.size() > offset && head.compare(offset, magic.size(), magic) == 0) {
      throw source_fault(concat("this is ", cause));
    }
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

}  // namespace sharded::detail
