#include <sharded/io/keyed_random.hpp>
#include <sharded/io/row_source.hpp>

#include <algorithm>
#include <numeric>

namespace sharded::detail {
namespace {

struct regions {
  std::size_t banded_rows;  ///< The leading rows, which hold adjacent columns about the diagonal.
  std::size_t scattered;    ///< Random columns in each of the other rows.
};

class random_source final : public row_source {
 public:
  random_source(std::size_t rows, regions shape)
      : rows_(rows),
        banded_rows_(shape.banded_rows),
        band_(std::min<std::size_t>(60, rows)),
        scattered_(std::min(shape.scattered, rows)) {}

  std::size_t most_nonzeros(std::size_t first, std::size_t last) override {
    const std::size_t border = std::clamp(banded_rows_, first, last);
    return ((border - first) * band_) + ((last - border) * scattered_);
  }

  void make_row(std::size_t row, sparse_row& out) override {
    if (row < banded_rows_) {
      const std::size_t start = std::min(row - std::min(row, band_ / 2), rows_ - band_);
      out.columns.resize(band_);
      std::iota(out.columns.begin(), out.columns.end(), static_cast<std::int32_t>(start));
    } else {
      scatter(row, out.columns);
    }
    add_random_values(row, out);
  }

 private:
  void scatter(std::size_t row, std::vector<std::int32_t>& columns) const {
    keyed_random random(keyed_random::purpose::columns, row);
    while (columns.size() < scattered_) {
      for (std::size_t missing = scattered_ - columns.size(); missing > 0; --missing) {
        columns.push_back(static_cast<std::int32_t>(random.below(rows_)));
      }
      sort_and_merge(columns);
    }
  }

  std::size_t rows_;
  std::size_t banded_rows_;
  std::size_t band_;
  std::size_t scattered_;
};

}  // namespace

void sort_and_merge(std::vector<std::int32_t>& columns) {
  std::ranges::sort(columns);
  columns.erase(std::ranges::unique(columns).begin(), columns.end());
}

void add_random_values(std::size_t row, sparse_row& out) {
  keyed_random random(keyed_random::purpose::values, row);
  out.values.resize(out.columns.size());
  std::ranges::generate(out.values, [&random] { return random.value(); });
}

std::unique_ptr<row_source> random_rows(std::size_t rows) {
  return std::make_unique<random_source>(rows, regions{.banded_rows = 0, .scattered = 16});
}

std::unique_ptr<row_source> two_region_rows(std::size_t rows) {
  return std::make_unique<random_source>(rows, regions{.banded_rows = rows / 16, .scattered = 4});
}

}  // namespace sharded::detail
