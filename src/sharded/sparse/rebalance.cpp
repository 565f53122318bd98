#include <sharded/core/fail.hpp>
#include <sharded/core/split.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/sparse/csr_state.hpp>
#include <sharded/sparse/rebalance.hpp>

#include <algorithm>
#include <utility>

namespace sharded {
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
  const detail::csr_state& old = detail::csr_access::state(matrix);
  const detail::eager_scope scope(detail::group_access::state(*group), from.label);
  rebalance_report report;
  const auto measure = [&](const detail::csr_state& split) {
    report.trials.push_back(detail::time_product<T>(*group, split, detail::operand_access::get(x),
                                                    options.n_cols, options.timing, from));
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
  const std::vector<std::int64_t> weights = with_row_costs(old.shape().offsets);
  for (std::size_t round = 0; round < options.rounds; ++round) {
    const std::vector<std::size_t> next = detail::time_balanced_boundaries(
        weights, report.trials.back().boundaries, report.trials.back().shard_seconds);
    if (std::ranges::count(report.trials, next, &split_timing::boundaries) != 0 ||
        !detail::shards_fit(old.shape(), next)) {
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
      group->sync();
    }
    old.invalidate_graphs(from.label);
    detail::csr_access::owner(matrix) = std::move(candidate);
  }
  return report;
}

template rebalance_report rebalance<float>(located<place_group>, sharded_csr<float>&,
                                           dense_input<float>, const rebalance_options&);
template rebalance_report rebalance<double>(located<place_group>, sharded_csr<double>&,
                                            dense_input<double>, const rebalance_options&);

}  // namespace sharded
