#pragma once

#include <sharded/array/sharded_array.hpp>
#include <sharded/core/host_csr.hpp>
#include <sharded/detail/core/internals.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

// What algebraic multigrid takes, and what it reports.
namespace sharded {

/// The limit on `amg_options::block_size`, and on the number of near-null-space modes.
inline constexpr std::size_t max_block_size = 16;

/// Near-null-space modes: vectors that the matrix maps to nearly zero, stored row-major with one
/// column per mode. Their number follows from the length. A host range is copied, and a
/// `sharded_array` is shared.
template <sparse_value T>
class mode_block {
 public:
  mode_block() = default;
  // NOLINTBEGIN(*-explicit-*)
  mode_block(const sharded_array<T>& modes) : values_(detail::internals::raw(modes)) {}
  template <std::convertible_to<std::span<const T>> Range>
  mode_block(const Range& modes) : values_(std::vector<T>(std::begin(modes), std::end(modes))) {}
  // NOLINTEND(*-explicit-*)

  /// Whether none were given.
  [[nodiscard]] bool empty() const noexcept { return values_.index() == 0; }

 private:
  friend struct detail::internals;
  [[nodiscard]] const auto& state() const noexcept { return values_; }

  std::variant<std::monostate, std::vector<T>, detail::raw_array> values_;
};

/// Describes the problem to multigrid. Scalar elliptic problems need neither option.
template <sparse_value T>
struct amg_options {
  /// The modes that the coarse levels must represent. By default there is one constant vector per
  /// unknown of a node. For elasticity, pass `rigid_body_modes`.
  mode_block<T> near_null_space{};
  /// The number of unknowns per node. They are consecutive rows, and stay in one aggregate. If it
  /// is 1 and no modes are given, it is detected from the sparsity pattern.
  std::size_t block_size = 1;
};

/// The translations and rotations of nodes in one, two or three dimensions: 1, 3 or 6 modes. The
/// coordinates have a row for each node, and the result a row for each unknown.
[[nodiscard]] std::vector<float> rigid_body_modes(std::span<const float> coordinates,
                                                  std::size_t dimensions);
[[nodiscard]] std::vector<double> rigid_body_modes(std::span<const double> coordinates,
                                                   std::size_t dimensions);

/// Why a hierarchy has no further level. In every case but the first, its last level is only
/// smoothed.
enum class coarsening_end : std::uint8_t {
  small_enough,    ///< The last level is solved directly.
  weakly_coupled,  ///< No row depends on another enough to need a coarser level.
  stalled,         ///< The next level would have nearly as many rows.
  too_dense,       ///< The next level would have too many nonzeros.
  zero_diagonal,   ///< A row has entries, but a zero on the diagonal.
  indefinite,      ///< The next level would have a negative entry on its diagonal.
};

/// The enumerator's name.
[[nodiscard]] std::string_view to_string(coarsening_end end) noexcept;

/// The size of the matrix of one multigrid level.
struct amg_level {
  std::size_t rows;
  std::size_t nnz;

  friend bool operator==(const amg_level&, const amg_level&) = default;
};

/// Describes a multigrid hierarchy.
struct amg_summary {
  std::vector<amg_level> levels{};  ///< From the finest.
  coarsening_end end = coarsening_end::small_enough;
  bool has_float_levels = false;  ///< Whether the cycle runs in single precision.

  /// The nonzeros of all levels divided by those of the finest.
  [[nodiscard]] double operator_complexity() const noexcept;

  friend bool operator==(const amg_summary&, const amg_summary&) = default;
};

}  // namespace sharded
