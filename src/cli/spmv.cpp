#include "spmv.hpp"

#include <sharded/io/matrix_market.hpp>
#include <sharded/io/output_file.hpp>
#include <sharded/places/sim.hpp>
#include <sharded/sparse/rebalance.hpp>
#include <sharded/sparse/spmm.hpp>
#include <sharded/sparse/transpose.hpp>

#include "machine.hpp"
#include "operands.hpp"
#include "terminal.hpp"

#include <fmt/core.h>

#include <sstream>

namespace sharded::cli {
namespace {

struct placed_operands {
  sharded_csr<double> matrix;
  sharded_array<double> x;
};

/// The host's copies are gone on return, which leaves a rebalance room for its own.
placed_operands place_operands(const request& wanted, const place_group& group,
                               const progress_line& progress) {
  const operands host = load_operands(wanted, group.backend(), progress);
  progress.show("Copying to the places");
  const csr_options split{.boundaries = wanted.split.value_or(std::vector<std::size_t>())};
  placed_operands placed{
      .matrix = wanted.transpose ? transpose(group, sharded_csr<double>(group, host.matrix), split)
                                 : sharded_csr<double>(group, host.matrix, split),
      .x = sharded_array<double>::allocate_contiguous(group, host.x.size())};
  placed.x.copy_from_host(host.x);
  return placed;
}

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
    return {
        .trials = {wanted.columns == 1
                       ? spmv_shard_times(group, placed.matrix, placed.x, timing)
                       : spmm_shard_times(group, placed.matrix, placed.x, wanted.columns, timing)}};
  }
  std::size_t timed = 0;
  const auto on_trial = [&](const split_timing&) {
    progress.show(fmt::format("Rebalancing: round {}", ++timed));
  };
  return rebalance(group, placed.matrix, placed.x,
                   {.n_cols = wanted.columns == 1 ? std::nullopt : std::optional(wanted.columns),
                    .timing = {.engine = engine},
                    .on_trial = on_trial});
}

void write_trace(const place_group& group, const std::string& path) {
  std::ostringstream timeline;
  sim::write_trace(group, timeline);
  output_file out(path);
  out.write(timeline.view());
  out.commit();
}

}  // namespace

spmv_result run_spmv(const request& wanted, const place_group& group) {
  const sparse_engine engine = make_engine(wanted.engine);
  const progress_line progress;
  placed_operands placed = place_operands(wanted, group, progress);
  const rebalance_report timings = time_splits(wanted, group, placed, engine, progress);

  progress.show("Multiplying");
  const sharded_csr<double>& matrix = placed.matrix;
  sharded_array<double> product = matrix.make_row_partitioned(wanted.columns);
  if (wanted.columns == 1) {
    spmv(group, matrix, placed.x, product, 1.0, 0.0, engine);
  } else {
    spmm(group, matrix, placed.x, product, wanted.columns, 1.0, 0.0, engine);
  }
  const std::vector<double> y = product.to_host();
  group.check();

  // An output may be this very terminal, and then the progress line must not be under it.
  const auto announce = [&progress](const std::string& path, std::string_view text) {
    progress.show(std::filesystem::is_character_file(path) ? "" : text);
  };
  if (wanted.out) {
    announce(*wanted.out, "Writing y");
    write_matrix_market(*wanted.out, y, wanted.columns);
  }
  if (wanted.trace) {
    announce(*wanted.trace, "Writing the trace");
    write_trace(group, *wanted.trace);
  }
  return {.rows = matrix.rows(),
          .cols = matrix.cols(),
          .nnz = matrix.nnz(),
          .engine = engine.name(),
          .source = timings.after().source,
          .split = record_of(timings.after(), matrix),
          .before =
              wanted.rebalance ? std::optional(record_of(timings.before(), matrix)) : std::nullopt,
          .splits_tried = timings.trials.size() - 1,
          .y = summarize(y)};
}

}  // namespace sharded::cli
