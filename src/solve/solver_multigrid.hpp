#pragma once

#include <sharded/solve/amg.hpp>

#include "solve/diagonal.hpp"

#include <cstdint>
#include <functional>
#include <optional>

namespace sharded::detail {

enum class multigrid_use : std::uint8_t { never, if_it_pays, always };

template <sparse_value T>
[[nodiscard]] bool is_described(const amg_options<T>& options) noexcept {
  return !options.near_null_space.empty() || options.block_size != 1;
}

/// The multigrid that a solver builds for itself, and keeps while the matrix has the same values.
template <sparse_value T>
class solver_multigrid {
 public:
  /// Decides from the matrix alone, and builds what it must. Overwrites the vectors but x. Blocks.
  /// `on_new_values` must let go of the last preconditioner.
  void prepare(located<place_group> group, const linear_operator<T>& A, multigrid_use use,
               const amg_options<T>& options, krylov_vectors<T>& vectors,
               const std::function<void()>& on_new_values);

  /// The next `prepare` builds it again.
  void drop() noexcept {
    preconditioner_.reset();
    digest_.reset();
  }

  /// Unset if there is none to use.
  [[nodiscard]] const std::optional<linear_operator<T>>& preconditioner() const noexcept {
    return preconditioner_;
  }
  /// Of what was built, even if it is not used.
  [[nodiscard]] const std::optional<amg_summary>& summary() const noexcept { return summary_; }
  /// Of the last `prepare`, by the host's clock.
  [[nodiscard]] double seconds() const noexcept { return seconds_; }

 private:
  void build(located<place_group> group, const sharded_csr<T>& A, multigrid_use use,
             const amg_options<T>& options);

  std::optional<std::uint64_t> digest_;
  std::optional<linear_operator<T>> preconditioner_;
  std::optional<amg_summary> summary_;
  double seconds_ = 0;
};

}  // namespace sharded::detail
