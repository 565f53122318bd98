#pragma once

#include <sharded/sparse/operands.hpp>

#include "bench/cuda/sparse/contest.hpp"
#include "bench/sparse/measurement.hpp"

#include <optional>

namespace sharded::bench {

/// The library's side of a contest: a product with operands of its own, which need no copy.
template <sparse_value T>
class sharded_product {
 public:
  /// An SpMM if it has `n_cols`, else an SpMV.
  explicit sharded_product(contest<T>& both, std::optional<std::size_t> n_cols = {},
                           sparse_engine engine = native_engine());

  /// Checks the result, and gives the microseconds of one product.
  [[nodiscard]] double time(effort runs = {});
  /// The same for launches of a graph of that many products.
  [[nodiscard]] double time_replayed(int products, effort runs);
  /// The same for an SpMV that reads the result of the one before.
  [[nodiscard]] double time_chained();

  /// Notes a product's time in the row, with its bytes and their fraction of the floor.
  void record(double microseconds, measurement& row);

  /// These four block.
  void plan();
  void split_at(std::size_t boundary);
  void split_by_default();
  void split_by_rebalance();

 private:
  void multiply();
  void follow_split();
  [[nodiscard]] double check_and_time(const enqueuer& on_places, effort runs);

  contest<T>* both_;
  const place_group* group_;
  std::optional<std::size_t> n_cols_;
  std::size_t width_;
  sparse_engine engine_;
  sharded_array<T> x_;
  sharded_array<T> y_;
};

}  // namespace sharded::bench
