#include <sharded/detail/core/checks.hpp>
#include <sharded/sparse/rebalance.hpp>

#include "core/element_types.hpp"
#include "core/split.hpp"
#include "runtime/capture.hpp"
#include "runtime/stopwatch.hpp"
#include "sparse/csr_state.hpp"
#include "sparse/product.hpp"

#include <algorithm>
#include <utility>

namespace sharded {

template <sparse_value T>
split_timing detail::time_product(const place_group& group, const csr_state& matrix,
                                  const dense_operand& x, std::optional<std::size_t> n_cols,
                                  const timing_options& options, const origin& from) {
  if (options.samples == 0 || options.repeats == 0) {
    refuse(from.label, "samples is ", options.samples, " and repeats is ", options.repeats,
           "; both must be at least 1");
  }
  const eager_scope scope(internals::state(group), from.label);
  const raw_array y = raw_array::allocate(matrix.row_layout(n_cols.value_or(1), from.label),
                                          element_type::of<T>(), backing::separate, from);
  const product<T> call(group, matrix, {x, {.array = &y}, n_cols, T{1}, T{0}, options.engine},
                        from);
  const stopwatch clock(internals::state(group), options.samples, options.repeats);
  call.stage_in();
  group.sync();

  const std::span<const std::size_t> boundaries = matrix.boundaries();
  split_timing timing{.boundaries = {boundaries.begin(), boundaries.end()},
                      .source = clock.source()};
  std::vector<stream> streams;
  for (std::size_t i = 0; i < matrix.shard_count(); ++i) {
    const shard_matrix shard = matrix.shard(i);
    streams.push_back(shard.home);
    timing.shard_seconds.push_back(
        shard.rows == 0 ? 0 : clock.time({shard.home}, [&] { call.multiply(i, i + 1); }));
  }
  timing.product_seconds = clock.time(streams, [&] { call.enqueue(); });
  return timing;
}

template <sparse_value T>
split_timing spmv_shard_times(located<place_group> group, const sharded_csr<T>& matrix,
                              std::type_identity_t<dense_input<T>> x,
                              const timing_options& options) {
  return detail::time_product<T>(*group, detail::internals::state(matrix), x, {}, options,
                                 {.label = "spmv_shard_times", .where = group.where()});
}

template <sparse_value T>
split_timing spmm_shard_times(located<place_group> group, const sharded_csr<T>& matrix,
                              std::type_identity_t<dense_input<T>> B, std::size_t n_cols,
                              const timing_options& options) {
  return detail::time_product<T>(*group, detail::internals::state(matrix), B, n_cols, options,
                                 {.label = "spmm_shard_times", .where = group.where()});
}

SHARDED_INSTANTIATE(REAL, detail::time_product);
SHARDED_INSTANTIATE(REAL, spmv_shard_times);
SHARDED_INSTANTIATE(REAL, spmm_shard_times);

namespace {

/// The offsets, as if each row had one more entry. A row costs time even when it is empty, and by
/// nonzeros alone no cut could fall inside a run of empty rows.
std::vector<std::int64_t> with_row_costs(std::vector<std::int64_t> offsets) {
  for (std::size_t row = 0; row < offsets.size(); ++row) {
    offsets[row] += static_cast<std::int64_t>(row);
  }
  return offsets;
}

}  // namespace

template <sparse_value T>
rebalance_report rebalance(located<place_group> group, sharded_csr<T>& matrix,
                           std::type_identity_t<dense_input<T>> x,
                           const rebalance_options& options) {
  const detail::origin from{.label = "rebalance", .where = group.where()};
  if (!(options.min_gain >= 0 && options.min_gain < 1)) {  // NOLINT(*-boolean-expr): NaN too.
    detail::refuse(from.label, "min_gain is ", options.min_gain,
                   "; it must be at least 0 and below 1");
  }
  if (detail::internals::distributed(matrix) != nullptr) {
    detail::refuse(
        from.label,
        "the matrix is spread over processes, and the overload that takes x works within one "
        "process; call rebalance(group, distributed_matrix, options) on every rank");
  }
  const detail::csr_state& old = detail::internals::state(matrix);
  const detail::eager_scope scope(detail::internals::state(*group), from.label);
  rebalance_report report;
  const auto measure = [&](const detail::csr_state& split) {
    report.trials.push_back(
        detail::time_product<T>(*group, split, x, options.n_cols, options.timing, from));
    if (options.on_trial) {
      options.on_trial(report.trials.back());
    }
    return report.trials.back().product_seconds;
  };

  double to_beat = measure(old) * (1 - options.min_gain);
  std::unique_ptr<detail::csr_state> candidate;
  const auto rebuild = [&](const std::vector<std::size_t>& boundaries) {
    // One candidate at a time, and its memory is back before the next is made.
    candidate.reset();
    group->sync();
    candidate = old.resplit(*group, boundaries, from);
  };
  const std::vector<std::int64_t> weights = with_row_costs(old.host_shape()->offsets);
  for (std::size_t round = 0; round < options.rounds; ++round) {
    const std::vector<std::size_t> next = detail::time_balanced_boundaries(
        weights, report.trials.back().boundaries, report.trials.back().shard_seconds);
    if (std::ranges::count(report.trials, next, &split_timing::boundaries) != 0 ||
        !detail::shards_fit(*old.host_shape(), next)) {
      break;
    }
    rebuild(next);
    if (const double seconds = measure(*candidate); seconds < to_beat) {
      to_beat = seconds;
      report.kept = report.trials.size() - 1;
    }
  }

  if (report.changed()) {
    if (report.kept + 1 != report.trials.size()) {
      rebuild(report.after().boundaries);
    }
    group->sync();
    old.invalidate_graphs(from.label);
    detail::internals::raw(matrix) = std::move(candidate);
  }
  return report;
}

SHARDED_INSTANTIATE(REAL, rebalance);

}  // namespace sharded
