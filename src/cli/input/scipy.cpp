#include "scipy.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

namespace sharded::cli {
namespace {

using entry_sink = std::function<void(std::int64_t row, std::int64_t col, double value)>;

matrix_shape checked_extents(const std::string& name, std::size_t rows, std::size_t cols) {
  if (rows > max_sparse_index || cols > max_sparse_index) {
    throw error(error_code::too_large,
                fmt::format("{:?}: {} x {} is past the limit of {} rows or columns", name, rows,
                            cols, max_sparse_index));
  }
  return {.rows = rows, .cols = cols};
}

/// Sorts each row by column, and sums the repeats.
void sum_repeats(host_csr<double>& matrix, const std::string& name) {
  // Each is a column, a position that keeps repeats in their order, and a value.
  std::vector<std::tuple<std::int32_t, std::size_t, double>> entries;
  std::size_t next = 0;
  std::size_t kept = 0;
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    for (entries.clear(); std::cmp_less(next, matrix.offsets[row + 1]); ++next) {
      entries.emplace_back(matrix.colinds[next], next, matrix.values[next]);
    }
    std::ranges::sort(entries);
    const std::size_t first = kept;
    for (const auto& [col, position, value] : entries) {
      if (kept == first || matrix.colinds[kept - 1] != col) {
        matrix.colinds[kept] = col;
        matrix.values[kept++] = value;
        continue;
      }
      double& sum = matrix.values[kept - 1];
      if (std::isfinite(sum) && std::isfinite(value) && !std::isfinite(sum + value)) {
        bad_file(name, "the entries at ({}, {}) add up to more than a double holds", row, col);
      }
      sum += value;
    }
    matrix.offsets[row + 1] = static_cast<std::int64_t>(kept);
  }
  matrix.colinds.resize(kept);
  matrix.values.resize(kept);
}

/// `list` gives each entry to a sink, and is called twice: to count them and to place them.
host_csr<double> assemble(const std::string& name, matrix_shape shape,
                          const std::function<void(const entry_sink&)>& list) {
  host_csr<double> matrix{.rows = shape.rows, .cols = shape.cols};
  // Element r + 1 is where row r's next entry goes, so it ends as the end of that row.
  matrix.offsets.assign(shape.rows + 2, 0);
  list([&](std::int64_t row, std::int64_t col, double) {
    if (row < 0 || col < 0 || std::cmp_greater_equal(row, shape.rows) ||
        std::cmp_greater_equal(col, shape.cols)) {
      bad_file(name, "the entry at ({}, {}) is outside the {} x {} matrix", row, col, shape.rows,
               shape.cols);
    }
    ++matrix.offsets[static_cast<std::size_t>(row) + 2];
  });
  std::partial_sum(matrix.offsets.begin(), matrix.offsets.end(), matrix.offsets.begin());
  matrix.colinds.resize(static_cast<std::size_t>(matrix.offsets.back()));
  matrix.values.resize(matrix.colinds.size());
  matrix.offsets.pop_back();
  list([&](std::int64_t row, std::int64_t col, double value) {
    const auto k = static_cast<std::size_t>(matrix.offsets[static_cast<std::size_t>(row) + 1]++);
    matrix.colinds[k] = static_cast<std::int32_t>(col);
    matrix.values[k] = value;
  });
  sum_repeats(matrix, name);
  return matrix;
}

class scipy_matrix {
 public:
  scipy_matrix(const npz_arrays& arrays, const std::string& name)
      : arrays_(&arrays), name_(&name), format_(part("format").text()), data_(&part("data")) {
    const npy_array& extents = part("shape");
    if (extents.size() != 1 && extents.size() != 2) {
      bad_file(name, "the sparse array has {} dimensions, and a matrix has two", extents.size());
    }
    // SciPy stores a sparse vector as one row.
    is_vector_ = extents.size() == 1;
    const std::int64_t rows = is_vector_ ? 1 : extents.integer(0);
    const std::int64_t cols = extents.integer(extents.size() - 1);
    require(rows >= 0 && cols >= 0, "its shape is negative");
    shape_ = checked_extents(name, static_cast<std::size_t>(rows), static_cast<std::size_t>(cols));
  }

  [[nodiscard]] declared_size size() const { return {.shape = shape_, .entries = data_->size()}; }

  void list(const entry_sink& put) const {
    if (format_ == "csr" || format_ == "bsr") {
      list_compressed(shape_.rows, put);
    } else if (format_ == "csc") {
      list_compressed(shape_.cols, [&](std::int64_t col, std::int64_t row, double value) {
        put(row, col, value);
      });
    } else if (format_ == "coo") {
      list_coordinates(put);
    } else if (format_ == "dia") {
      list_diagonals(put);
    } else {
      bad_file(*name_, "the format {:?} is not one of csr, csc, coo, bsr and dia", format_);
    }
  }

 private:
  void require(bool holds, std::string_view fault) const {
    if (!holds) {
      bad_file(*name_, "the {:?} matrix is damaged: {}", format_, fault);
    }
  }

  [[nodiscard]] const npy_array& part(std::string_view key) const {
    const auto found = arrays_->find(key);
    if (found == arrays_->end()) {
      bad_file(*name_, "it has no array {:?}; save the matrix with scipy.sparse.save_npz", key);
    }
    return found->second;
  }

  /// CSR is BSR with blocks of one element.
  void list_compressed(std::size_t lines, const entry_sink& put) const {
    const npy_array& offsets = part("indptr");
    const npy_array& indices = part("indices");
    const bool in_blocks = format_ == "bsr";
    require(data_->shape().size() == (in_blocks ? 3 : 1) && data_->shape()[0] == indices.size(),
            "data and indices do not match");
    const std::size_t height = in_blocks ? data_->shape()[1] : 1;
    const std::size_t width = in_blocks ? data_->shape()[2] : 1;
    require(height > 0 && width > 0 && std::max(height, width) <= max_sparse_index &&
                lines % height == 0 && offsets.size() == (lines / height) + 1 &&
                offsets.integer(0) == 0,
            "indptr does not match the shape");
    std::size_t k = 0;
    for (std::size_t line = 0; line < lines / height; ++line) {
      const std::int64_t end = offsets.integer(line + 1);
      require(std::cmp_less_equal(k, end) && std::cmp_less_equal(end, indices.size()),
              "indptr decreases, or passes the end of indices");
      for (; std::cmp_less(k, end); ++k) {
        const std::int64_t index = indices.integer(k);
        require(std::in_range<std::int32_t>(index), "an index is out of range");
        for (std::size_t e = 0; e < height * width; ++e) {
          put(static_cast<std::int64_t>((line * height) + (e / width)),
              (index * static_cast<std::int64_t>(width)) + static_cast<std::int64_t>(e % width),
              data_->real((k * height * width) + e));
        }
      }
    }
  }

  void list_coordinates(const entry_sink& put) const {
    const std::size_t count = data_->size();
    const bool joined = arrays_->contains("coords");
    const npy_array& rows = part(joined ? "coords" : "row");
    const npy_array& cols = part(joined ? "coords" : "col");
    const std::size_t first_col = joined && !is_vector_ ? count : 0;
    require(rows.size() == first_col + count && cols.size() == rows.size(),
            "data and the coordinates do not match");
    for (std::size_t k = 0; k < count; ++k) {
      put(is_vector_ ? 0 : rows.integer(k), cols.integer(first_col + k), data_->real(k));
    }
  }

  /// As SciPy does, this takes a zero on a diagonal for padding.
  void list_diagonals(const entry_sink& put) const {
    const npy_array& offsets = part("offsets");
    require(data_->shape().size() == 2 && data_->shape()[0] == offsets.size(),
            "data and offsets do not match");
    const std::size_t length = data_->shape()[1];
    for (std::size_t diagonal = 0; diagonal < offsets.size(); ++diagonal) {
      const std::int64_t offset = offsets.integer(diagonal);
      require(std::in_range<std::int32_t>(offset), "an offset is out of range");
      for (std::size_t col = 0; col < std::min(length, shape_.cols); ++col) {
        const std::int64_t row = static_cast<std::int64_t>(col) - offset;
        const double value = data_->real((diagonal * length) + col);
        if (row >= 0 && std::cmp_less(row, shape_.rows) && value != 0) {
          put(row, static_cast<std::int64_t>(col), value);
        }
      }
    }
  }

  const npz_arrays* arrays_;
  const std::string* name_;
  std::string format_;
  const npy_array* data_;
  matrix_shape shape_;
  bool is_vector_ = false;
};

}  // namespace

matrix_shape shape_of_dense(const npy_array& array) {
  const std::span<const std::size_t> shape = array.shape();
  if (shape.size() > 2) {
    bad_file(array.name(), "the array has {} dimensions; reshape it to one or two", shape.size());
  }
  return checked_extents(array.name(), shape.empty() ? 1 : shape[0],
                         shape.size() == 2 ? shape[1] : 1);
}

host_csr<double> from_dense(const npy_array& array) {
  const matrix_shape shape = shape_of_dense(array);
  return assemble(array.name(), shape, [&](const entry_sink& put) {
    for (std::size_t k = 0; k < array.size(); ++k) {
      if (const double value = array.real(k); value != 0) {
        put(static_cast<std::int64_t>(k / shape.cols), static_cast<std::int64_t>(k % shape.cols),
            value);
      }
    }
  });
}

host_csr<double> from_scipy(const npz_arrays& arrays, const std::string& name,
                            const read_options& options) {
  const scipy_matrix stored(arrays, name);
  options.on_size(stored.size());
  return assemble(name, stored.size().shape, [&](const entry_sink& put) { stored.list(put); });
}

}  // namespace sharded::cli
