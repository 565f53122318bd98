#pragma once

#include <sharded/core/config.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>

// A few columns of a power-law matrix hold much of it. Each SM keeps their elements of x in a hash
// table in shared memory, which the plan fills with the two most used columns of each bucket.
namespace sharded::detail::native {

struct alignas(8) column_pair {
  std::int32_t first;
  std::int32_t second;
};

/// Deals the columns into buckets, in each of which their low 16 bits tell them apart: a bucket is
/// a run of at most 2^16 values of `column * odd`, modulo a power of two.
class column_hash {
 public:
  column_hash() = default;
  column_hash(std::size_t cols, std::uint32_t buckets)
      : bits_(static_cast<std::uint32_t>(std::bit_width(cols | 1U))),
        // The golden ratio, to as many bits as there are.
        factor_(0x9E3779B9U >> (32 - bits_) | 1U),
        scaled_factor_(factor_ << (32 - bits_)),
        buckets_(buckets) {}

  /// Whether the buckets are small enough for their tags.
  [[nodiscard]] bool is_exact() const noexcept {
    return std::uint64_t{1} << bits_ <= std::uint64_t{buckets_} << 16U;
  }
  [[nodiscard]] SHARDED_FN std::uint32_t buckets() const noexcept { return buckets_; }
  [[nodiscard]] SHARDED_FN std::uint32_t bucket(std::int32_t column) const noexcept {
    const std::uint32_t mixed = static_cast<std::uint32_t>(column) * scaled_factor_;
    return static_cast<std::uint32_t>(std::uint64_t{mixed} * buckets_ >> 32U);
  }
  [[nodiscard]] SHARDED_FN static std::uint32_t tag(std::int32_t column) noexcept {
    return static_cast<std::uint32_t>(column) & 0xFFFFU;
  }

 private:
  std::uint32_t bits_ = 0;
  std::uint32_t factor_ = 0;
  std::uint32_t scaled_factor_ = 0;
  std::uint32_t buckets_ = 0;
};

}  // namespace sharded::detail::native
