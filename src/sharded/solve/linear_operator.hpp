#pragma once

#include <sharded/array/sharded_array.hpp>
#include <sharded/core/host_csr.hpp>

#include <cstddef>
#include <functional>
#include <vector>

namespace sharded::detail {

/// All that a solver knows of a square matrix. Its rows may be shared with other processes, each of
/// which then makes the same calls, on vectors that hold the elements of its own rows.
template <sparse_value T>
class linear_operator {
 public:
  linear_operator() = default;
  linear_operator(const linear_operator&) = delete;
  linear_operator& operator=(const linear_operator&) = delete;
  virtual ~linear_operator() = default;

  /// Of the whole matrix.
  [[nodiscard]] virtual std::size_t rows() const = 0;
  [[nodiscard]] virtual std::size_t nnz() const = 0;
  /// The global index of this process's first row.
  [[nodiscard]] virtual std::size_t first_row() const { return 0; }
  /// The split of the vectors.
  [[nodiscard]] virtual std::vector<shard_spec> layout() const = 0;
  /// What `apply` and `diagonal` need of the array that they write.
  [[nodiscard]] virtual backing output_backing() const { return backing::separate; }

  /// y = A x, for a contiguous x.
  virtual void apply(located<place_group> group, const sharded_array<T>& x,
                     sharded_array<T>& y) const = 0;
  virtual void diagonal(located<place_group> group, sharded_array<T>& out) const = 0;

  /// Calls `reduce`, and has the one reduction in it join the partial results of every process, by
  /// global index. A solver decides from such results alone, so all processes decide alike.
  virtual void combine(const std::function<void()>& reduce) const = 0;

  /// Whether `apply` and `combine` only enqueue, once they have been called outside a capture.
  [[nodiscard]] virtual bool can_capture() const = 0;
};

}  // namespace sharded::detail
