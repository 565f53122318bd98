#pragma once

#include <sharded/places/place_group.hpp>

#include "process_record.hpp"
#include "request.hpp"
#include "summary.hpp"

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

namespace sharded::cli {

struct shard_record {
  std::size_t rows;
  std::size_t nnz;
  double seconds;  ///< Running alone.
};

struct split_record {
  std::vector<std::size_t> cuts{};
  std::vector<shard_record> shards{};
  double product_seconds = 0;
};

struct product_record {
  std::size_t rows = 0;
  std::size_t cols = 0;
  std::size_t nnz = 0;
  std::string_view engine{};
  vector_summary y{};
};

struct spmv_result {
  product_record product{};
  time_source source = time_source::modelled;
  /// The one that computed y. With several processes the cuts are theirs, there are no shards, and
  /// only a measured product has a time, which includes its exchange.
  split_record split{};
  std::optional<split_record> before{};     ///< The one that --rebalance started from.
  std::size_t splits_tried = 0;             ///< New ones, by --rebalance.
  std::vector<process_record> processes{};  ///< Empty for one.

  [[nodiscard]] bool moved() const { return before && before->cuts != split.cuts; }
};

/// Loads the operands, times and multiplies them, and writes --out and --trace. Collective.
[[nodiscard]] spmv_result run_spmv(const request& wanted, const place_group& group);

}  // namespace sharded::cli
