#pragma once

#include <sharded/cusparse.hpp>

#include "bench/cuda/sparse/contest.hpp"
#include "bench/sparse/measurement.hpp"

#include <cstddef>
#include <exception>
#include <optional>
#include <string>

// Each workload fills in one row, or throws.
namespace sharded::bench {

/// Bytes read plus bytes written a microsecond, by a copy far larger than any cache.
[[nodiscard]] double measure_bandwidth();

template <sparse_value T>
void measure_spmv(contest<T>& both, measurement& row);

void measure_chained(contest<double>& both, measurement& row);

void measure_replayed(contest<double>& both, measurement& row);

void measure_spmm(contest<double>& both, std::size_t width, measurement& row);

/// The cuSPARSE engine against the same algorithm on the whole GPU.
void measure_engine(contest<double>& both, cusparse_spmv_algorithm algorithm, measurement& row);

/// Of an SpMM if it has `n_cols`, else of an SpMV.
void measure_plan(contest<double>& both, std::optional<std::size_t> n_cols, measurement& row);

/// It leaves the matrix with some other split than the default.
void measure_rebalance(contest<double>& both, sparse_engine engine, measurement& row);

/// Calls `step`, and notes what it throws in the row, after `context`.
template <std::invocable Step>
void noting_errors(measurement& row, const Step& step, const std::string& context = {}) {
  try {
    step();
  } catch (const std::exception& failure) {
    row.errors.push_back(context + failure.what());
    // Or the next launch would be blamed.
    static_cast<void>(cudaGetLastError());
  }
}

}  // namespace sharded::bench
