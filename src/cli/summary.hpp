#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace sharded::cli {

struct vector_summary {
  double sum = 0;
  double norm2 = 0;
  /// 64-bit FNV-1a of the values' little-endian bytes, with one NaN for all, in hexadecimal.
  std::string digest{};
};

/// Summarizes a vector piece by piece. It is plain bytes, so one process can hand it to the next.
/// The sum and the norm overflow or underflow only if their exact values do.
class running_summary {
 public:
  void add(std::span<const double> values);
  [[nodiscard]] vector_summary result() const;

 private:
  using wide = long double;

  /// Neumaier's sum: what each addition rounds away is added up apart.
  struct compensated_sum {
    wide sum = 0;
    wide lost = 0;

    void add(wide value);
    [[nodiscard]] wide total() const { return sum + lost; }
  };

  compensated_sum sum_;
  compensated_sum squares_;
  // Infinities would turn the compensation into NaN, so they are summed apart.
  double odd_sum_ = 0;
  double odd_norm_ = 0;
  std::uint64_t hash_ = 0xCBF29CE484222325U;
};

}  // namespace sharded::cli
