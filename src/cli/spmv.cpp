#include "spmv.hpp"

#include <sharded/sparse/rebalance.hpp>
#include <sharded/sparse/spmv.hpp>

#include "machine.hpp"
#include "outputs.hpp"
#include "placement.hpp"

namespace sharded::cli {
namespace {

split_record record_of(const split_timing& timing, const sharded_csr<double>& matrix) {
  const std::span<const std::int64_t> offsets = matrix.host_offsets();
  split_record record{.cuts = timing.boundaries, .product_seconds = timing.product_seconds};
  for (std::size_t i = 0; i < timing.shard_seconds.size(); ++i) {
    const std::size_t first = i == 0 ? 0 : record.cuts[i - 1];
    const std::size_t last = i == record.cuts.size() ? matrix.rows() : record.cuts[i];
    record.shards.push_back({.rows = last - first,
                             .nnz = static_cast<std::size_t>(offsets[last] - offsets[first]),
                             .seconds = timing.shard_seconds[i]});
  }
  return record;
}

/// Without --rebalance, a report of the one split.
rebalance_report time_splits(const request& wanted, const place_group& group,
                             placed_operands& placed, sparse_engine engine,
                             const progress_line& progress) {
  progress.show("Timing the shards");
  if (!wanted.rebalance) {
    const timing_options timing{.engine = engine};
    return {.trials = {wanted.columns == 1
                           ? spmv_shard_times(group, placed.matrix, placed.vector, timing)
                           : spmm_shard_times(group, placed.matrix, placed.vector, wanted.columns,
                                              timing)}};
  }
  return rebalance_operands(wanted, group, placed, progress);
}

}  // namespace

spmv_result run_spmv(const request& wanted, const place_group& group) {
  const sparse_engine engine = make_engine(wanted.engine);
  const progress_line progress;
  // The host's copies go at once, which leaves a rebalance room for its own.
  placed_operands placed =
      place_operands(wanted, group, load_operands(wanted, group.backend(), progress), progress);
  const rebalance_report timings = time_splits(wanted, group, placed, engine, progress);

  progress.show("Multiplying");
  const sharded_csr<double>& matrix = placed.matrix;
  sharded_array<double> product = matrix.make_row_partitioned(wanted.columns);
  if (wanted.columns == 1) {
    spmv(group, matrix, placed.vector, product, 1.0, 0.0, engine);
  } else {
    spmm(group, matrix, placed.vector, product, wanted.columns, 1.0, 0.0, engine);
  }
  const std::vector<double> y = product.to_host();
  group.check();
  write_outputs(wanted, group, y, progress);
  return {.product = {.rows = matrix.rows(),
                      .cols = matrix.cols(),
                      .nnz = matrix.nnz(),
                      .engine = engine.name(),
                      .y = summarize(y)},
          .source = timings.after().source,
          .split = record_of(timings.after(), matrix),
          .before =
              wanted.rebalance ? std::optional(record_of(timings.before(), matrix)) : std::nullopt,
          .splits_tried = timings.trials.size() - 1};
}

}  // namespace sharded::cli
