#pragma once

#include <sharded/array/sharded_array.hpp>
#include <sharded/core/host_csr.hpp>
#include <sharded/sparse/sparse_engine.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <variant>

namespace sharded {

enum class preconditioner_kind : std::uint8_t {
  none,
  jacobi,  ///< Multiplies by the reciprocal of the diagonal.
};

[[nodiscard]] constexpr std::string_view to_string(preconditioner_kind kind) noexcept {
  return kind == preconditioner_kind::jacobi ? "jacobi" : "none";
}

/// Writes z = M r, where M is symmetric, positive definite and near the inverse of the matrix. Both
/// arrays are contiguous and split as the rows are.
///
/// Each solve first calls it outside any capture, so it may plan then. Later calls are captured and
/// replayed, and so must only enqueue. It may run for up to two blocks after the stop.
template <sparse_value T>
using preconditioner_function =
    std::function<void(const place_group& group, const sharded_array<T>& r, sharded_array<T>& z)>;

/// The most iterations that one graph holds.
inline constexpr std::size_t max_cg_block_length = 1024;

template <sparse_value T>
struct cg_options {
  /// On |b - A x| / |b| in the 2-norm. Finite and not negative.
  double tolerance = std::same_as<T, float> ? 1e-4 : 1e-8;
  /// By default ten a row, and at least 1,000.
  std::optional<std::size_t> max_iterations{};
  std::variant<preconditioner_kind, preconditioner_function<T>> preconditioner =
      preconditioner_kind::jacobi;
  sparse_engine engine = native_engine();
  /// The iterations in one graph, which changes no result. By default 16, or down to 4 for a large
  /// matrix.
  std::optional<std::size_t> block_length{};
  /// Called after each block that did not stop, with the recurrence's residual. What it throws
  /// ends the solve, and x is then as it was.
  std::function<void(std::size_t iterations, double relative_residual)> on_progress{};
};

}  // namespace sharded
