// `sharded solve`: warns of what is odd about a system, and solves it for each right-hand side.

#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/min_max.hpp>
#include <sharded/solve.hpp>

#include "console.hpp"
#include "machine.hpp"
#include "results.hpp"
#include "verdict.hpp"
#include "world.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <utility>

namespace sharded::cli {
namespace {

using wall_clock = std::chrono::steady_clock;

/// The options refer to `progress`.
solve_options<double> solve_options_of(const request& wanted, const progress_line& progress) {
  // A block can take far less time than a terminal needs to draw a line.
  auto show = [&progress, next = wall_clock::time_point()](std::size_t iterations,
                                                           double residual) mutable {
    if (const wall_clock::time_point now = wall_clock::now(); now >= next) {
      next = now + std::chrono::milliseconds(50);
      progress.show(fmt::format("Solving: iteration {}, residual {:.2e}", iterations, residual));
    }
  };
  return {.tolerance = wanted.tolerance,
          .max_iterations = wanted.max_iterations,
          .preconditioner = wanted.preconditioner,
          .engine = make_engine(wanted.engine),
          .on_progress = show,
          .absolute_tolerance = wanted.absolute_tolerance,
          .norm = wanted.norm,
          .restart = wanted.restart,
          .method = wanted.method};
}

void warn_of(const matrix_analysis& analysis, solver_method method, bool uses_default_rhs,
             const progress_line& progress) {
  progress.show("");
  if (analysis.asymmetry && needs_symmetry(method)) {
    print_diagnostic(*analysis.asymmetry,
                     fmt::format("warning: the matrix is not symmetric, so {} may not converge: ",
                                 title_of(method)));
  }
  if (uses_default_rhs && analysis.rows_sum_to_zero) {
    print_diagnostic(
        "every row sums to zero, so the matrix is singular and the default right-hand side, A "
        "times ones, is zero; give a right-hand side with --rhs",
        "warning: ");
  }
}

void write_default_rhs(const place_group& group, const sharded_csr<double>& matrix,
                       const sharded_array<double>& ones, bool rows_sum_to_zero,
                       sharded_array<double>& b) {
  if (rows_sum_to_zero) {
    fill(group, b, 0);  // The product would be nothing but rounding errors.
  } else {
    spmv(group, matrix, ones, b);
  }
}

/// --rhs, or else A times the ones that were placed in its stead.
sharded_array<double> right_hand_side(const request& wanted, const place_group& group,
                                      placed_operands& placed) {
  sharded_array<double> given = std::move(placed.vector);
  if (wanted.vector) {
    return given;
  }
  sharded_array<double> b = world::together([&] { return placed.matrix.make_row_partitioned(); });
  write_default_rhs(group, placed.matrix, given, placed.analysis.rows_sum_to_zero, b);
  return b;
}

/// The first row, from 0, that is all zeros while its b is not.
std::size_t first_inconsistent_row(const place_group& group, const sharded_csr<double>& matrix,
                                   const sharded_array<double>& b) {
  return world::min(world::together([&] {
    sharded_array<double> norms = matrix.make_row_partitioned();
    row_norms(group, matrix, norms, norm_kind::infinity);
    const std::vector<double> left = norms.local().to_host();
    const std::vector<double> right = b.local().to_host();
    for (std::size_t row = 0; row < left.size(); ++row) {
      if (left[row] == 0 && right[row] != 0) {
        return matrix.row_offset() + row;
      }
    }
    return matrix.rows();
  }));
}

/// The greatest |x - 1|, or infinity if x holds a NaN.
double error_from_ones(const place_group& group, const sharded_array<double>& x) {
  const double greatest = sharded::max(group, x);
  return std::isnan(greatest) ? std::numeric_limits<double>::infinity()
                              : std::max({greatest - 1, 1 - sharded::min(group, x), 0.0});
}

/// --x0 on rank 0: none, one for all right-hand sides, or one for each.
host_vectors read_guesses(const request& wanted, std::size_t rows, std::size_t columns,
                          const progress_line& progress) {
  return world::on_root([&] {
    host_vectors guesses = wanted.guess
                               ? read_given_vectors(wanted, "--x0", *wanted.guess, rows, progress)
                               : host_vectors();
    if (guesses.size() > 1 && guesses.size() != columns) {
      bad_usage(
          "--x0: {:?} has {} columns and b has {}; give one initial guess for each "
          "right-hand side, or a single one for all of them",
          *wanted.guess, guesses.size(), columns);
    }
    return guesses;
  });
}

/// Rank 0 gives all the modes.
amg_options<double> read_multigrid_options(const request& wanted, std::size_t rows,
                                           const progress_line& progress) {
  const std::vector<double> by_rows = world::on_root([&] {
    if (rows % wanted.block_size != 0) {
      bad_usage("--block-size: {} does not divide the matrix's {} rows", wanted.block_size, rows);
    }
    const host_vectors modes = wanted.modes ? read_given_vectors(wanted, "--near-null-space",
                                                                 *wanted.modes, rows, progress)
                                            : host_vectors();
    if (modes.size() > max_block_size) {
      bad_usage("--near-null-space: {:?} has {} columns, and the limit is {}", *wanted.modes,
                modes.size(), max_block_size);
    }
    std::vector<double> values(rows * modes.size());
    for (std::size_t k = 0; k < values.size(); ++k) {
      values[k] = modes[k % modes.size()][k / modes.size()];
      if (!std::isfinite(values[k])) {
        bad_usage("--near-null-space: {:?} holds {} in row {}; the modes must be finite",
                  *wanted.modes, values[k], 1 + (k / modes.size()));
      }
    }
    return values;
  });
  return {wanted.modes ? mode_block<double>(by_rows) : mode_block<double>(), wanted.block_size};
}

/// Nothing on the other ranks. The last stands for any further ones.
std::span<const double> column_on_root(const host_vectors& vectors, std::size_t k) {
  return vectors.empty() ? std::span<const double>() : vectors[std::min(k, vectors.size() - 1)];
}

/// Several solutions as one row-major block.
class solution_block {
 public:
  explicit solution_block(std::size_t columns) noexcept : columns_(columns) {}

  void keep(std::size_t column, const sharded_array<double>& x) {
    world::together([&] {
      const std::vector<double> own = x.local().to_host();
      values_.resize(own.size() * columns_);
      for (std::size_t row = 0; row < own.size(); ++row) {
        values_[(row * columns_) + column] = own[row];
      }
    });
  }

  [[nodiscard]] sharded_array<double> place(const sharded_csr<double>& matrix) const {
    return world::together([&] {
      sharded_array<double> block = matrix.make_row_partitioned(columns_);
      block.local().copy_from_host(values_);
      return block;
    });
  }

 private:
  std::size_t columns_;
  std::vector<double> values_;
};

}  // namespace

solve_result preview_solve(const request& wanted, const place_group& group,
                           const host_csr<double>& host, const progress_line& progress) {
  solve_options<double> options = solve_options_of(wanted, progress);
  options.max_iterations = 0;
  const sharded_csr<double> matrix(group, host);
  sharded_array<double> x = sharded_array<double>::allocate_contiguous(group, matrix.cols());
  sharded_array<double> b = matrix.make_row_partitioned();
  fill(group, x, 1);
  write_default_rhs(group, matrix, x, rows_sum_to_zero(host), b);
  fill(group, x, 0);
  return linear_solver<double>(options).solve(group, matrix, b, x);
}

solve_record run_solve(const request& wanted, const place_group& group) {
  const progress_line progress;
  solve_options<double> options = solve_options_of(wanted, progress);
  placed_operands placed = place_operands(wanted, group, progress);
  const sharded_csr<double>& matrix = placed.matrix;
  const std::size_t columns = 1 + world::all_gather(placed.later_columns.size()).front();
  const host_vectors guesses = read_guesses(wanted, matrix.rows(), columns, progress);
  options.multigrid = read_multigrid_options(wanted, matrix.rows(), progress);
  world::on_root([&] {
    warn_of(placed.analysis, wanted.method, !wanted.vector && matrix.rows() != 0, progress);
  });
  sharded_array<double> b = right_hand_side(wanted, group, placed);
  sharded_array<double> x = world::together([&] { return matrix.make_row_partitioned(); });
  solve_record record{.rows = matrix.rows(),
                      .nnz = matrix.nnz(),
                      .engine = options.engine.name(),
                      .cuts = matrix.boundaries(),
                      .symmetric = !placed.analysis.asymmetry};

  linear_solver<double> solver(options);
  solution_block solutions(columns);
  std::chrono::duration<double> time{};
  for (std::size_t k = 0; k < columns; ++k) {
    if (k != 0) {
      b.scatter_from_host(column_on_root(placed.later_columns, k - 1));
    }
    if (wanted.guess) {
      x.scatter_from_host(column_on_root(guesses, k));
    } else {
      world::together([&] { fill(group, x, 0); });
    }
    progress.show("Solving");
    const wall_clock::time_point start = wall_clock::now();
    solve_result result = solver.solve(group, matrix, b, x);
    time += wall_clock::now() - start;
    record.setup_seconds += solver.setup_seconds();
    std::string verdict = describe_ending(result, wanted, placed.analysis,
                                          [&] { return first_inconsistent_row(group, matrix, b); });
    record.solves.push_back({std::move(result), std::move(verdict)});
    if (columns > 1) {
      solutions.keep(k, x);
    }
  }
  if (world::all_of(group.backend() != backend_kind::sim)) {
    record.seconds = time.count();
  }
  if (!wanted.vector) {
    record.error = error_from_ones(group, x);
  }

  request outputs = wanted;
  outputs.columns = columns;
  if (std::ranges::none_of(record.solves, [](const column_record& one) {
        return one.result.converged() || one.result.iterations != 0;
      })) {
    outputs.out.reset();  // There is nothing to write.
  }
  if (columns > 1) {
    x = solutions.place(matrix);
  }
  record.digest = write_and_summarize(outputs, group, x, progress).digest;
  record.processes = gather_records(wanted, group, placed);
  return record;
}

}  // namespace sharded::cli
