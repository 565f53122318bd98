#include "symmetry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace sharded::cli {
namespace {

double entry_at(const host_csr<double>& matrix, std::size_t row, std::size_t column) {
  const auto columns = matrix.colinds.begin();
  const auto last = columns + matrix.offsets[row + 1];
  const auto wanted = static_cast<std::int32_t>(column);
  const auto found = std::lower_bound(columns + matrix.offsets[row], last, wanted);
  return found != last && *found == wanted ? matrix.values.begin()[found - columns] : 0;
}

}  // namespace

std::optional<std::string> find_asymmetry(const host_csr<double>& matrix) {
  for (std::size_t i = 0; i < matrix.rows; ++i) {
    const auto last = static_cast<std::size_t>(matrix.offsets[i + 1]);
    for (auto k = static_cast<std::size_t>(matrix.offsets[i]); k < last; ++k) {
      const auto j = static_cast<std::size_t>(matrix.colinds[k]);
      const double value = matrix.values[k];
      const double mirror = entry_at(matrix, j, i);
      if (value != mirror && !(std::isnan(value) && std::isnan(mirror))) {
        return fmt::format("entry ({0}, {1}) is {2} and entry ({1}, {0}) is {3}", i + 1, j + 1,
                           value, mirror);
      }
    }
  }
  return std::nullopt;
}

}  // namespace sharded::cli
