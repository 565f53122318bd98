#pragma once

#include <sharded/sparse/timing.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <type_traits>
#include <vector>

namespace sharded {

struct rebalance_options {
  /// If set, the product to make fast is `spmm` with this many columns.
  std::optional<std::size_t> n_cols{};
  timing_options timing{};
  /// The most new splits to try. It stops sooner when a split comes up again.
  std::size_t rounds = 4;
  /// The fraction of the product's time that a new split must save to replace the old one, so that
  /// noise moves nothing.
  double min_gain = 0.01;
  /// Called with each split as soon as it has been timed, the old one first.
  std::function<void(const split_timing&)> on_trial{};
};

struct rebalance_report {
  std::vector<split_timing> trials{};  ///< The old split, then each one tried.
  std::size_t kept = 0;                ///< The trial whose split the matrix now has.

  [[nodiscard]] const split_timing& before() const { return trials.at(0); }
  [[nodiscard]] const split_timing& after() const { return trials.at(kept); }
  [[nodiscard]] bool changed() const noexcept { return kept != 0; }
};

/// Moves the matrix to the split with the fastest y = A x that it finds. Each round times the
/// shards, cuts by `time_balanced_boundaries`, with a row weighing as much as a nonzero, and times
/// the whole product. Blocks.
///
/// The values, the backing and the color are kept, and so is the split unless a new one is faster.
/// It needs room for a second copy of the matrix. A failure changes nothing. If the split changes,
/// raw pointers become invalid, and an output from `make_row_partitioned` is best made again.
template <sparse_value T>
rebalance_report rebalance(located<place_group> group, sharded_csr<T>& matrix,
                           std::type_identity_t<dense_input<T>> x,
                           const rebalance_options& options = {});

}  // namespace sharded
