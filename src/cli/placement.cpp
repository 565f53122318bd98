#include "placement.hpp"

#include <sharded/sparse/transpose.hpp>

#include "machine.hpp"
#include "symmetry.hpp"
#include "world.hpp"

#include <fmt/core.h>

#include <utility>

namespace sharded::cli {

namespace {

placed_operands place_whole(const request& wanted, const place_group& group,
                            const progress_line& progress) {
  const operands host = load_operands(wanted, group.backend(), progress);
  matrix_findings findings;
  if (wanted.action == command::solve) {
    progress.show("Checking symmetry");
    findings = {.asymmetry = find_asymmetry(host.matrix),
                .rows_sum_to_zero = rows_sum_to_zero(host.matrix),
                .zero_diagonal = find_zero_diagonal(host.matrix, 0)};
  }
  progress.show("Copying to the places");
  const csr_options split{.boundaries = wanted.split.value_or(std::vector<std::size_t>())};
  placed_operands placed{
      .matrix = wanted.transpose ? transpose(group, sharded_csr<double>(group, host.matrix), split)
                                 : sharded_csr<double>(group, host.matrix, split),
      .vector = sharded_array<double>::allocate_contiguous(group, host.vector.size()),
      .findings = std::move(findings)};
  placed.vector.copy_from_host(host.vector);
  return placed;
}

}  // namespace

placed_operands place_operands(const request& wanted, const place_group& group,
                               const progress_line& progress) {
#if defined(SHARDED_HAS_MPI)
  if (world::size() > 1) {
    return place_share(wanted, group, progress);
  }
#endif
  // The host's copies go first, which leaves a rebalance room for its own.
  placed_operands placed = place_whole(wanted, group, progress);
  if (wanted.rebalance) {
    progress.show("Timing the shards");
    placed.trials =
        rebalance(group, placed.matrix, placed.vector, rebalance_options_of(wanted, progress));
    placed.rebalanced = placed.trials->changed();
  }
  return placed;
}

rebalance_options rebalance_options_of(const request& wanted, const progress_line& progress) {
  auto on_trial = [&progress, timed = std::size_t{0}](const split_timing&) mutable {
    progress.show(fmt::format("Rebalancing: round {}", ++timed));
  };
  return {.n_cols = wanted.columns == 1 ? std::nullopt : std::optional(wanted.columns),
          .timing = {.engine = make_engine(wanted.engine)},
          .on_trial = on_trial};
}

}  // namespace sharded::cli
