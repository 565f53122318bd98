#pragma once

#include <sharded/sparse/operands.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <type_traits>
#include <vector>

namespace sharded {

/// How products are timed.
struct timing_options {
  sparse_engine engine = native_engine();
  /// On a GPU a time is the median of `samples` runs of `repeats` products back to back, after one
  /// to warm up. The simulator's clock has no noise, so it runs one product.
  std::size_t samples = 5;
  std::size_t repeats = 3;
};

/// How long one product takes with one split.
struct split_timing {
  std::vector<std::size_t> boundaries{};
  /// Each shard running alone. Zero for a shard with no rows.
  std::vector<double> shard_seconds{};
  /// The whole product, with the shards running together. Places that share memory slow each other
  /// down, so this can be more than the slowest shard alone.
  double product_seconds = 0;
  time_source source = time_source::measured;
};

/// Times y = A x as `spmv` runs it: each shard alone, then all together. It writes to an output of
/// its own, and so changes no operand. Blocks, first for all of the group's work.
template <sparse_value T>
[[nodiscard]] split_timing spmv_shard_times(located<place_group> group,
                                            const sharded_csr<T>& matrix,
                                            std::type_identity_t<dense_input<T>> x,
                                            const timing_options& options = {});

/// Like `spmv_shard_times`, for C = A B with `n_cols` columns.
template <sparse_value T>
[[nodiscard]] split_timing spmm_shard_times(located<place_group> group,
                                            const sharded_csr<T>& matrix,
                                            std::type_identity_t<dense_input<T>> B,
                                            std::size_t n_cols, const timing_options& options = {});

namespace detail {

/// `n_cols` is unset for an SpMV.
template <sparse_value T>
[[nodiscard]] split_timing time_product(const place_group& group, const csr_state& matrix,
                                        const dense_operand& x, std::optional<std::size_t> n_cols,
                                        const timing_options& options, const origin& from);

}  // namespace detail

/// Controls the search of `rebalance`.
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

/// The splits that `rebalance` timed, and the one that it kept.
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
/// It needs room for a second copy of the matrix, except for adopted entries, which stay in place.
/// A failure changes nothing. If the split changes, raw pointers become invalid, and an output from
/// `make_row_partitioned` is best made again.
template <sparse_value T>
rebalance_report rebalance(located<place_group> group, sharded_csr<T>& matrix,
                           std::type_identity_t<dense_input<T>> x,
                           const rebalance_options& options = {});

}  // namespace sharded
