#include "sparse/native/gather_survey.hpp"

#include <cstdlib>

namespace sharded::detail::native {

std::size_t count_scattered_gathers(std::span<const std::int32_t> offsets,
                                    const std::int32_t* colinds) noexcept {
  constexpr std::int32_t cache_line = 16;  // In doubles.
  std::size_t scattered = 0;
  for (std::size_t row = 0; row + 1 < offsets.size(); ++row) {
    const std::int32_t first = offsets[row];
    const std::int32_t above = row == 0 ? 0 : first - offsets[row - 1];
    for (std::int32_t k = first; k < offsets[row + 1]; ++k) {
      const auto near = [&](std::int32_t other) {
        return std::abs(colinds[k] - colinds[other]) <= cache_line;
      };
      const bool cached = (k > first && near(k - 1)) || (k - first < above && near(k - above));
      scattered += cached ? 0 : 1;
    }
  }
  return scattered;
}

}  // namespace sharded::detail::native
