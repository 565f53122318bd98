#pragma once

#include "bench/sparse/measurement.hpp"
#include "bench/support/statistics.hpp"

#include <optional>
#include <span>

// What the sparse benchmark should reach, and whether it did.
namespace sharded::bench {

/// A mean or a minimum must be at least its limit, and a maximum at most.
enum class statistic : std::uint8_t { geometric_mean, minimum, maximum };

/// A target has `failed` if one of its rows has an error, whatever the others say.
enum class verdict : std::uint8_t { met, missed, failed, not_run };

[[nodiscard]] constexpr std::string_view to_string(statistic kind) {
  constexpr std::array names{"geometric mean", "minimum", "maximum"};
  return names.at(static_cast<std::size_t>(kind));
}

[[nodiscard]] constexpr std::string_view to_string(verdict kind) {
  constexpr std::array names{"met", "missed", "failed", "not run"};
  return names.at(static_cast<std::size_t>(kind));
}

struct target {
  workload work;
  statistic over;
  figure of;
  double limit;
  /// It covers the rows whose variant starts with this.
  std::string_view variant{};
};

inline constexpr auto targets = std::to_array<target>({
    {workload::structured, statistic::geometric_mean, figure::speedup, 1.7},
    {workload::tiled, statistic::geometric_mean, figure::speedup, 1.5},
    {workload::tiled, statistic::minimum, figure::speedup, 1.0},
    {workload::irregular, statistic::geometric_mean, figure::speedup, 1.25},
    {workload::irregular, statistic::minimum, figure::speedup, 1.0},
    {workload::small, statistic::geometric_mean, figure::speedup, 1.2},
    {workload::spmm, statistic::geometric_mean, figure::speedup, 2.5},
    {workload::spmm, statistic::minimum, figure::speedup, 1.2},
    {workload::fp32, statistic::geometric_mean, figure::speedup, 1.4},
    {workload::fp32, statistic::geometric_mean, figure::speedup, 1.25, "irregular"},
    {workload::fp32, statistic::minimum, figure::speedup, 1.0, "irregular"},
    {workload::engine, statistic::geometric_mean, figure::speedup, 0.95, "ALG1"},
    {workload::engine, statistic::geometric_mean, figure::speedup, 0.95, "ALG2"},
    {workload::plan, statistic::maximum, figure::plan_products, 100, "SpMV"},
    {workload::plan, statistic::maximum, figure::plan_share, 0.25, "SpMV"},
    {workload::plan, statistic::maximum, figure::plan_products, 100, "SpMM"},
    {workload::plan, statistic::maximum, figure::plan_share, 0.25, "SpMM"},
    {workload::rebalance, statistic::maximum, figure::over_best, 1.03, "native"},
    {workload::rebalance, statistic::maximum, figure::over_best, 1.03, "cuSPARSE"},
});

struct judgement {
  verdict outcome;
  /// Over the rows that have the figure, if any has.
  std::optional<double> value;
};

[[nodiscard]] inline double summarize(statistic over, std::span<const double> values) {
  if (over == statistic::geometric_mean) {
    return geometric_mean(values);
  }
  return over == statistic::minimum ? std::ranges::min(values) : std::ranges::max(values);
}

[[nodiscard]] inline judgement judge(const target& goal, std::span<const measurement> rows) {
  std::vector<double> values;
  bool sound = true;
  for (const measurement& row : rows) {
    if (row.work == goal.work && row.variant.starts_with(goal.variant)) {
      const auto found = row.figures.find(goal.of);
      const bool usable = found != row.figures.end() && std::isfinite(found->second);
      if (usable) {
        values.push_back(found->second);
      }
      sound = sound && usable && row.errors.empty();
    }
  }
  if (values.empty()) {
    return {sound ? verdict::not_run : verdict::failed, std::nullopt};
  }
  const double value = summarize(goal.over, values);
  if (!sound) {
    return {verdict::failed, value};
  }
  const bool met = goal.over == statistic::maximum ? value <= goal.limit : value >= goal.limit;
  return {met ? verdict::met : verdict::missed, value};
}

/// Whether no row has an error and no target was missed.
[[nodiscard]] inline bool all_is_well(std::span<const measurement> rows) {
  return std::ranges::all_of(rows, [](const measurement& row) { return row.errors.empty(); }) &&
         std::ranges::all_of(targets, [rows](const target& goal) {
           const verdict outcome = judge(goal, rows).outcome;
           return outcome == verdict::met || outcome == verdict::not_run;
         });
}

}  // namespace sharded::bench
