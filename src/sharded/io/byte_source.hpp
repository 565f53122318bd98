#pragma once

#include <cstddef>
#include <functional>
#include <iosfwd>
#include <span>
#include <stdexcept>

namespace sharded::detail {

/// Fills the start of a buffer and returns how many bytes it gave, which is zero only at the end.
using byte_source = std::function<std::size_t(std::span<char>)>;

/// What a source throws. Its reader adds the file and the line.
class source_fault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The text in a stream: inflated if it is gzip, out of UTF-16, and without a byte-order mark.
/// Archives and other binary formats are refused by name.
[[nodiscard]] byte_source text_of(std::istream& in);

/// The contents of every member of a gzip file, with their checksums verified.
[[nodiscard]] byte_source gunzip(byte_source compressed);

}  // namespace sharded::detail
