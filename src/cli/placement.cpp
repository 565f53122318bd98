#include "placement.hpp"

#include <sharded/sparse/transpose.hpp>

#include "machine.hpp"

#include <fmt/core.h>

namespace sharded::cli {

placed_operands place_operands(const request& wanted, const place_group& group,
                               const operands& host, const progress_line& progress) {
  progress.show("Copying to the places");
  const csr_options split{.boundaries = wanted.split.value_or(std::vector<std::size_t>())};
  placed_operands placed{
      .matrix = wanted.transpose ? transpose(group, sharded_csr<double>(group, host.matrix), split)
                                 : sharded_csr<double>(group, host.matrix, split),
      .vector = sharded_array<double>::allocate_contiguous(group, host.vector.size())};
  placed.vector.copy_from_host(host.vector);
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

rebalance_report rebalance_operands(const request& wanted, const place_group& group,
                                    placed_operands& placed, const progress_line& progress) {
  return rebalance(group, placed.matrix, placed.vector, rebalance_options_of(wanted, progress));
}

}  // namespace sharded::cli
