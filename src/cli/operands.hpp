#pragma once

#include <sharded/core/host_csr.hpp>
#include <sharded/sparse/rebalance.hpp>

#include "analysis.hpp"
#include "arguments.hpp"
#include "console.hpp"

#include <cstddef>
#include <optional>
#include <vector>

// The matrix and the vector of a run, from the command line to the places.
namespace sharded::cli {

using host_vectors = std::vector<std::vector<double>>;

struct placed_operands {
  sharded_csr<double> matrix;
  /// For a product x, with all its columns. For a solve the first column of --rhs, or else ones.
  sharded_array<double> vector;
  host_vectors later_columns{};  ///< The others of --rhs, on rank 0.
  matrix_analysis analysis{};    ///< For a solve.
  bool rebalanced = false;       ///< Whether --rebalance moved a cut between this process's places.
  std::optional<rebalance_report> trials{};        ///< Those of --rebalance, in a single process.
  transport_kind transport = transport_kind::mpi;  ///< Of several processes.
};

/// Reads or generates the operands and copies them to the places, transposed, split and rebalanced
/// as the flags ask. The host's copies are gone on return. Collective.
[[nodiscard]] placed_operands place_operands(const request& wanted, const place_group& group,
                                             const progress_line& progress);

// The rest is shared with mpi/distribute.cpp, which is where several processes divide the rows.

/// `place_operands` for one of several processes, in a build with MPI. Each generates its own rows,
/// and rank 0 reads files.
[[nodiscard]] placed_operands place_distributed(const request& wanted, const place_group& group,
                                                const progress_line& progress);

/// A matrix before tiling and transposing.
struct tile_size {
  matrix_shape shape{};
  std::size_t nnz = 0;
  std::optional<std::size_t> line{};  ///< Of a file that declares it.
};

/// The shape after tiling and transposing, if a run with that shape can work and fits in memory.
matrix_shape checked_shape(const request& wanted, backend_kind backend, const tile_size& tile);

struct host_operands {
  host_csr<double> matrix;  ///< Tiled, but not yet transposed.
  host_vectors vectors;     ///< --x or --rhs, or none if there is no such file.
};

/// Reads or generates the whole operands. Whatever the matrix's size alone rules out is refused
/// before its entries are read.
[[nodiscard]] host_operands load_operands(const request& wanted, backend_kind backend,
                                          const progress_line& progress);

/// The file of that flag. Each vector must hold `length` values, and only a solve takes several.
[[nodiscard]] host_vectors read_given_vectors(const request& wanted, std::string_view flag,
                                              const std::string& path, std::size_t length,
                                              const progress_line& progress);

/// Removes the first and returns it, or else an empty one.
[[nodiscard]] std::vector<double> take_first(host_vectors& vectors);

/// Rows `[first, first + count)` of the vector operand, row-major, where column c is x times c + 1.
/// `x` has those rows of --x or --rhs. Without such a file, the default takes their place.
[[nodiscard]] std::vector<double> vector_rows(const request& wanted, std::vector<double> x,
                                              std::size_t first, std::size_t count);

/// The options refer to `progress`.
[[nodiscard]] rebalance_options rebalance_options_of(const request& wanted,
                                                     const progress_line& progress);

}  // namespace sharded::cli
