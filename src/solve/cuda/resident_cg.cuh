#pragma once

#include <sharded/array/device_scalar.hpp>

#include "array/buffer.hpp"
#include "solve/cg_steps.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>

namespace sharded::detail::cg_steps {

/// What CG keeps on the device between two iterations.
template <sparse_value T>
struct cg_scalars {
  const device_scalar<cg_state<T>>* state;
  const device_scalar<norm_scales<T>>* scales;
  const device_scalar<T>* alpha;
  const device_scalar<T>* step;
  const device_scalar<T>* beta;
  const stop_flag* stop;
};

/// How the rows are dealt to the blocks of the kernel.
struct resident_shape {
  unsigned blocks;
  unsigned block_rows;  ///< A power of two, so that a block's sum is a node of the tree.
  unsigned threads;
  unsigned most_entries;  ///< Of a block.
  bool has_long_rows;
  bool keeps_matrix = true;  ///< In shared memory.
};

/// Of one row, in one load.
template <sparse_value T>
struct alignas(2 * sizeof(T)) direction_parts {
  T z;
  T p;
};

/// An iteration on a small system is a few short kernels, and mostly the time between them. This
/// runs a whole block of iterations as one kernel that stays on the SMs, with the same bits.
template <sparse_value T>
class resident_cg {
 public:
  /// Nothing unless A is a matrix with the native engine on the one place of a GPU, and each
  /// block's products fit in its shared memory. Blocks.
  [[nodiscard]] static std::optional<resident_cg> plan(located<place_group> group,
                                                       const linear_operator<T>& A, bool is_jacobi);

  /// An iteration for each element of the log.
  void enqueue(located<place_group> group, const linear_operator<T>& A, krylov_vectors<T>& vectors,
               const cg_scalars<T>& scalars, sharded_array<iteration_record>& log) const;

 private:
  resident_cg(resident_shape shape, bool is_jacobi, buffer<std::uint64_t> mail,
              buffer<direction_parts<T>> parts) noexcept
      : shape_(shape), is_jacobi_(is_jacobi), mail_(std::move(mail)), parts_(std::move(parts)) {}

  resident_shape shape_;
  bool is_jacobi_;
  buffer<std::uint64_t> mail_;
  buffer<direction_parts<T>> parts_;
};

}  // namespace sharded::detail::cg_steps
