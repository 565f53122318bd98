#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// What the sparse benchmark records.
namespace sharded::bench {

enum class workload : std::uint8_t {
  structured,
  tiled,
  irregular,
  small,
  spmm,
  fp32,
  chained,
  engine,
  plan,
  rebalance,
};

/// In the order of the enum.
inline constexpr std::array<std::string_view, 10> workload_names{
    "structured", "tiled",   "irregular", "small", "spmm",
    "fp32",       "chained", "engine",    "plan",  "rebalance"};

[[nodiscard]] constexpr std::string_view to_string(workload work) {
  return workload_names.at(static_cast<std::size_t>(work));
}

/// Times are in microseconds, and for one product unless they are a plan's or a rebalance's.
enum class figure : std::uint8_t {
  rows,
  nonzeros,
  cusparse_us,  ///< The fastest of the baselines.
  sharded_us,
  speedup,
  bytes_moved,         ///< The values, the plan's indices, x once and y.
  csr_bytes,           ///< The same with plain 32-bit indices.
  floor_fraction,      ///< The time to copy `bytes_moved`, over the product's.
  csr_floor_fraction,  ///< The same for `csr_bytes`.
  single_cusparse_us,  ///< These three are for a graph of one product.
  single_sharded_us,
  single_speedup,
  first_plan_us,
  plan_us,
  plan_products,
  plan_bytes,
  plan_share,  ///< Of the bytes of the CSR's three arrays.
  default_us,
  rebalance_us,
  found_share,  ///< Of the nonzeros, in the first shard.
  best_share,
  best_us,
  over_best,
};

[[nodiscard]] constexpr std::string_view to_string(figure kind) {
  constexpr auto names = std::to_array<std::string_view>({"rows",
                                                          "nonzeros",
                                                          "cusparse_us",
                                                          "sharded_us",
                                                          "speedup",
                                                          "bytes_moved",
                                                          "csr_bytes",
                                                          "floor_fraction",
                                                          "csr_floor_fraction",
                                                          "single_cusparse_us",
                                                          "single_sharded_us",
                                                          "single_speedup",
                                                          "first_plan_us",
                                                          "plan_us",
                                                          "plan_products",
                                                          "plan_bytes",
                                                          "plan_share",
                                                          "default_us",
                                                          "rebalance_us",
                                                          "found_share",
                                                          "best_share",
                                                          "best_us",
                                                          "over_best"});
  static_assert(names.size() == static_cast<std::size_t>(figure::over_best) + 1);
  return names.at(static_cast<std::size_t>(kind));
}

/// The time of a product with this share of the nonzeros in the first shard.
struct split_time {
  double share;
  double microseconds;
};

/// One workload on one matrix: a row of a table.
struct measurement {
  workload work;
  std::string matrix;
  /// Tells apart the rows of one workload and matrix.
  std::string variant{};
  std::map<figure, double> figures{};
  /// The time of each way to call cuSPARSE.
  std::vector<std::pair<std::string, double>> baselines{};
  std::vector<split_time> sweep{};
  /// What was wrong or could not run. The figures are then those that could be had.
  std::vector<std::string> errors{};
};

}  // namespace sharded::bench
