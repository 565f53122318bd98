#include "sparse/native/fingerprint.hpp"

#include <cstring>

namespace sharded::detail::native {

std::uint64_t fingerprint(std::span<const std::int32_t> indices) noexcept {
  // Fletcher's sum and sum of sums, over two indices at a time.
  std::uint64_t sum = indices.size() % 2 == 0 ? 0 : static_cast<std::uint32_t>(indices.back());
  std::uint64_t weighted = sum;
#pragma GCC unroll 4
  for (std::size_t pair = 0; pair < indices.size() / 2; ++pair) {
    std::uint64_t word = 0;
    std::memcpy(&word, indices.data() + (2 * pair), sizeof(word));
    sum += word;
    weighted += sum;
  }
  return (sum * 0x9e3779b97f4a7c15U) + weighted;
}

}  // namespace sharded::detail::native
