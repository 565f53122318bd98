#pragma once

#include <sharded/sparse/operands.hpp>
#include <sharded/sparse/sharded_csr.hpp>
#include <sharded/sparse/sparse_engine.hpp>

#include <cstddef>
#include <optional>
#include <type_traits>
#include <vector>

namespace sharded {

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

/// Times y = A x through the very calls of `spmv`: each shard alone, then all together. It writes
/// to an output of its own, and so changes no operand. Blocks, first for all of the group's work.
template <sparse_value T>
[[nodiscard]] split_timing spmv_shard_times(located<place_group> group,
                                            const sharded_csr<T>& matrix,
                                            std::type_identity_t<dense_input<T>> x,
                                            const timing_options& options = {});

/// The same for C = A B, with `n_cols` columns.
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
}  // namespace sharded
