#include "symmetry.hpp"

#include <fmt/core.h>

namespace sharded::cli {

std::string describe_asymmetry(std::size_t i, std::size_t j, double value, double mirror) {
  return fmt::format("entry ({0}, {1}) is {2} and entry ({1}, {0}) is {3}", i + 1, j + 1, value,
                     mirror);
}

std::optional<std::string> find_asymmetry(const host_csr<double>& matrix) {
  return find_asymmetry(matrix, 0, {.first = 0, .last = matrix.rows},
                        [&](std::size_t i, std::size_t j) { return entry_at(matrix, j, i); });
}

}  // namespace sharded::cli
