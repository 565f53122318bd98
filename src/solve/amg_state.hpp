#pragma once

#include <sharded/amg/options.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include "amg/cycle.hpp"

#include <cstddef>
#include <memory>
#include <optional>

namespace sharded::detail {

/// What the copies of an `amg` share. It checks what the caller gave, and keeps the hierarchy. If
/// the matrix is spread over processes, all but the last two calls are collective.
template <sparse_value T>
class amg_state {
 public:
  amg_state(located<place_group> group, const sharded_csr<T>& A, const amg_options<T>& options);

  void refresh(located<place_group> group, const sharded_csr<T>& A);
  /// The vectors have the right length.
  void apply(const place_group& group, const sharded_array<T>& r, sharded_array<T>& z);

  [[nodiscard]] const amg_summary& summary() const noexcept { return summary_; }
  /// The level exists.
  [[nodiscard]] host_csr<double> download(std::size_t level, multigrid::level_part part) const {
    return cycle_->download(level, part);
  }

 private:
  /// For a finest level that has other owners than the caller's vectors.
  struct relocation {
    gather_plan inward;
    gather_plan outward;
    sharded_array<T> vector;
  };

  [[nodiscard]] const distribution* owners() const noexcept {
    return owners_ ? &*owners_ : nullptr;
  }
  void plan_relocation(const setup_call& call, const local_matrix& finest);
  void compute(const setup_call& call, local_matrix finest);

  std::optional<distribution> owners_;  ///< Of the caller's rows. Unset for one process.
  std::optional<multigrid::hierarchy> hierarchy_;
  std::optional<relocation> relocation_;
  std::unique_ptr<multigrid::cycle> cycle_;
  amg_summary summary_;
};

}  // namespace sharded::detail
