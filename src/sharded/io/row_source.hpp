#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace sharded::detail {

struct sparse_row {
  std::vector<std::int32_t> columns;
  std::vector<double> values;
};

/// A square matrix whose rows can be made one at a time, in any order.
class row_source {
 public:
  row_source() = default;
  row_source(const row_source&) = delete;
  row_source(row_source&&) = delete;
  row_source& operator=(const row_source&) = delete;
  row_source& operator=(row_source&&) = delete;
  virtual ~row_source() = default;

  /// A close upper bound on the nonzeros of rows `[first, last)`.
  [[nodiscard]] virtual std::size_t most_nonzeros(std::size_t first, std::size_t last) = 0;

  /// Fills `out`, which is empty, with ascending columns and their values.
  virtual void make_row(std::size_t row, sparse_row& out) = 0;
};

// Each takes the SIZE of `gen:NAME:SIZE`.
[[nodiscard]] std::unique_ptr<row_source> poisson5_rows(std::size_t side);
[[nodiscard]] std::unique_ptr<row_source> poisson7_rows(std::size_t side);
[[nodiscard]] std::unique_ptr<row_source> poisson27_rows(std::size_t side);
[[nodiscard]] std::unique_ptr<row_source> fem3_rows(std::size_t side);
[[nodiscard]] std::unique_ptr<row_source> random_rows(std::size_t rows);
[[nodiscard]] std::unique_ptr<row_source> two_region_rows(std::size_t rows);
[[nodiscard]] std::unique_ptr<row_source> rmat_rows(std::size_t scale);

/// Sorts the columns and keeps one of each.
void sort_and_merge(std::vector<std::int32_t>& columns);

/// Gives each column of the row a random value.
void add_random_values(std::size_t row, sparse_row& out);

}  // namespace sharded::detail
