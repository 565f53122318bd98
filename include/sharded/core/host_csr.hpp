#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

namespace sharded {

/// The value types of sparse matrices.
template <class T>
concept sparse_value = std::same_as<T, float> || std::same_as<T, double>;

/// The most columns of a matrix, and the most rows or nonzeros of one shard: indices are 32-bit.
inline constexpr std::size_t max_sparse_index = std::numeric_limits<std::int32_t>::max();

struct matrix_shape {
  std::size_t rows = 0;
  std::size_t cols = 0;

  friend bool operator==(const matrix_shape&, const matrix_shape&) = default;
};

/// A CSR matrix in host memory. Row r holds the entries `[offsets[r], offsets[r + 1])`.
template <sparse_value T>
struct host_csr {
  std::size_t rows = 0;
  std::size_t cols = 0;
  std::vector<std::int64_t> offsets{0};  ///< `rows + 1` of them, from zero, never decreasing.
  std::vector<std::int32_t> colinds{};   ///< Zero-based, in any order within a row.
  std::vector<T> values{};

  [[nodiscard]] std::size_t nnz() const noexcept { return values.size(); }

  friend bool operator==(const host_csr&, const host_csr&) = default;
};

}  // namespace sharded
