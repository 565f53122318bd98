#pragma once

#include <sharded/places/place_group.hpp>
#include <sharded/solve/options.hpp>

#include "arguments.hpp"
#include "operands.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The runs of spmv and solve, and the records that they leave for the reports.
namespace sharded::cli {

struct vector_summary {
  double sum = 0;
  double norm2 = 0;
  /// 64-bit FNV-1a of the values' little-endian bytes, with one NaN for all, in hexadecimal.
  std::string digest{};
};

/// Where one of several processes runs.
struct process_location {
  std::size_t local_rank = 0;
  backend_kind backend = backend_kind::sim;
  int device = 0;  ///< Of its first place.
  std::size_t places = 0;
};

/// What one of several processes held and exchanged. The halo is counted in entries of x.
struct process_record {
  process_location location{};
  std::size_t rows = 0;
  std::size_t nnz = 0;
  std::size_t halo_received = 0;
  std::size_t halo_sent = 0;
  std::size_t neighbors = 0;
  std::size_t waiting_rows = 0;
  std::size_t bytes_sent = 0;   ///< In one product.
  std::size_t peak_memory = 0;  ///< Resident bytes on the host.
  bool rebalanced = false;      ///< Whether --rebalance moved the cuts between its places.
  transport_kind transport = transport_kind::mpi;
};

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

struct spmv_record {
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
[[nodiscard]] spmv_record run_spmv(const request& wanted, const place_group& group);

/// The solve for one right-hand side.
struct column_record {
  solve_result result{};
  std::string verdict{};  ///< Why it stopped, in words.
};

struct solve_record {
  std::size_t rows = 0;
  std::size_t nnz = 0;
  std::string_view engine{};
  std::vector<std::size_t> cuts{};
  bool symmetric = true;
  std::vector<column_record> solves{};
  std::optional<double> error{};            ///< The greatest |x - 1|, if b is A times ones.
  std::optional<double> seconds{};          ///< Of the solves alone, unless they were simulated.
  double setup_seconds = 0;                 ///< The part of that which built multigrid.
  std::string digest{};                     ///< Of x, row by row.
  std::vector<process_record> processes{};  ///< Empty for one. With several, the cuts are theirs.

  [[nodiscard]] bool converged() const {
    return std::ranges::all_of(solves,
                               [](const column_record& one) { return one.result.converged(); });
  }
};

/// Loads the system, warns of what is odd about it, solves it, and writes --out and --trace.
/// Collective.
[[nodiscard]] solve_record run_solve(const request& wanted, const place_group& group);

/// What `run_solve` reports for this square matrix if it may take no iteration: the solver has made
/// its first choices, and has built multigrid if it wants it. This process does it alone.
[[nodiscard]] solve_result preview_solve(const request& wanted, const place_group& group,
                                         const host_csr<double>& host,
                                         const progress_line& progress);

// What the processes bring together at the end of a run. Each call is collective.

/// Writes --out and --trace, and returns the summary. The result is gathered only for --out.
[[nodiscard]] vector_summary write_and_summarize(const request& wanted, const place_group& group,
                                                 const sharded_array<double>& result,
                                                 const progress_line& progress);

/// Both are empty for a single process. A record holds the peak memory so far, so take it last.
[[nodiscard]] std::vector<process_location> gather_locations(const place_group& group);
[[nodiscard]] std::vector<process_record> gather_records(const request& wanted,
                                                         const place_group& group,
                                                         const placed_operands& placed);

}  // namespace sharded::cli
