#include "amg/owners.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <numeric>
#include <utility>

namespace sharded::detail::multigrid {

std::vector<std::size_t> gathered_sizes(std::span<const std::size_t> sizes, std::size_t least) {
  std::vector<std::size_t> gathered(sizes.size());
  std::size_t left = std::reduce(sizes.begin(), sizes.end());
  for (std::size_t rank = 0, largest = 0, sum = 0; rank < sizes.size(); ++rank) {
    largest = sum == 0 || sizes[rank] > sizes[largest] ? rank : largest;
    sum += sizes[rank];
    left -= sizes[rank];
    if (left == 0 || (sum >= least && left >= least)) {
      gathered[largest] += std::exchange(sum, 0);
    }
  }
  return gathered;
}

distribution owners_of_finest(const distribution& given, std::size_t block_size) {
  std::vector<std::size_t> sizes = given.sizes();
  for (std::size_t rank = 0; rank < sizes.size(); ++rank) {
    sizes[rank] =
        (ceil_div(given.first(rank + 1), block_size) - ceil_div(given.first(rank), block_size)) *
        block_size;
  }
  return given.with_sizes(given.total() <= dense_rows ? gathered_sizes(sizes, dense_rows) : sizes,
                          "amg");
}

}  // namespace sharded::detail::multigrid
