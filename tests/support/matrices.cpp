#include "tests/support/matrices.hpp"

#include "tests/support/data.hpp"
#include "tests/support/property.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <set>

namespace sharded::test {

std::vector<std::int64_t> offsets_of(const std::vector<std::size_t>& lengths) {
  std::vector<std::int64_t> offsets{0};
  for (const std::size_t length : lengths) {
    offsets.push_back(offsets.back() + static_cast<std::int64_t>(length));
  }
  return offsets;
}

template <sparse_value T>
host_csr<T> matrix_with_rows(const std::vector<std::size_t>& lengths, std::size_t cols,
                             std::uint64_t seed, columns order) {
  std::mt19937_64 random(seed);
  host_csr<T> matrix{.rows = lengths.size(), .cols = cols};
  for (const std::size_t wanted : lengths) {
    const std::size_t length = order == columns::any && cols != 0 ? wanted : std::min(wanted, cols);
    std::vector<std::int32_t> row;
    std::set<std::int32_t> taken;
    while (row.size() < length) {
      const auto col = static_cast<std::int32_t>(random() % cols);
      if (order == columns::any || taken.insert(col).second) {
        row.push_back(col);
      }
    }
    if (order == columns::ascending) {
      std::ranges::sort(row);
    }
    matrix.colinds.insert(matrix.colinds.end(), row.begin(), row.end());
    matrix.offsets.push_back(static_cast<std::int64_t>(matrix.colinds.size()));
  }
  matrix.values = random_values<T>(matrix.colinds.size(), seed + 1);
  return matrix;
}

csr_options draw_csr_options(const place_group& group, std::size_t rows) {
  return {
      .boundaries = draw(0, 3) == 0 ? std::vector<std::size_t>() : draw_cuts(rows, group.size()),
      .backing = draw(0, 2) == 2 ? backing::contiguous : backing::separate,
      .color = draw(0, 1)};
}

std::vector<std::size_t> draw_row_lengths() {
  std::vector<std::size_t> lengths(draw(0, 1) == 0 ? draw(0, 9) : draw(0, 300));
  const std::size_t shape = draw(0, 5);
  std::mt19937_64 random(draw_seed());
  for (std::size_t& length : lengths) {
    const bool rare = random() % 16 == 0;
    const std::array<std::size_t, 6> by_shape{0,
                                              random() % 8,
                                              rare ? random() % 40 : 0,
                                              random() % 80,
                                              rare ? random() % 3000 : random() % 4,
                                              5};
    length = by_shape.at(shape);
  }
  return lengths;
}

template <sparse_value T>
host_csr<T> draw_matrix(columns order) {
  const std::vector<std::size_t> lengths = draw_row_lengths();
  const std::size_t cols = draw(0, 3) == 0 ? draw(0, 3) : draw(1, 5000);
  return matrix_with_rows<T>(lengths, cols, draw_seed(), order);
}

template host_csr<float> matrix_with_rows(const std::vector<std::size_t>&, std::size_t,
                                          std::uint64_t, columns);
template host_csr<double> matrix_with_rows(const std::vector<std::size_t>&, std::size_t,
                                           std::uint64_t, columns);
template host_csr<float> draw_matrix(columns);
template host_csr<double> draw_matrix(columns);

}  // namespace sharded::test
