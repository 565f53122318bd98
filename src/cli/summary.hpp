#pragma once

#include <span>
#include <string>

namespace sharded::cli {

struct vector_summary {
  double sum = 0;
  double norm2 = 0;
  /// 64-bit FNV-1a of the values' little-endian bytes, with one NaN for all, in hexadecimal.
  std::string digest{};
};

/// The sum and the norm overflow or underflow only if their exact values do.
[[nodiscard]] vector_summary summarize(std::span<const double> values);

}  // namespace sharded::cli
