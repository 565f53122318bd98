#include <sharded/core/fail.hpp>
#include <sharded/io/byte_source.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <istream>
#include <string>
#include <string_view>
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

/// One byte for each UTF-16 unit. Outside comments only ASCII is valid, so the rest become 0xFF.
byte_source narrow(byte_source wide, std::endian order) {
  const std::size_t low = order == std::endian::little ? 0 : 1;
  return [wide = std::move(wide), low](std::span<char> buffer) {
    const std::string units = take(wide, 2 * buffer.size());
    if (units.size() % 2 != 0) {
      throw source_fault("the UTF-16 text is truncated in the middle of a character");
    }
    for (std::size_t at = 0; at < units.size(); at += 2) {
      const bool ascii = units[at + 1 - low] == 0 && (units[at + low] & 0x80) == 0;
      buffer[at / 2] = ascii ? units[at + low] : '\xFF';
    }
    return units.size() / 2;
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
    const std::endian order = head.starts_with('\xFF') ? std::endian::little : std::endian::big;
    return narrow(prepend(head.substr(2), std::move(source)), order);
  }
  constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
  while (head.starts_with(utf8_mark)) {
    head.erase(0, utf8_mark.size());
  }
  return prepend(head, std::move(source));
}

}  // namespace sharded::detail
