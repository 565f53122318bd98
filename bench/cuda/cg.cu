// An iteration of CG with Jacobi on two green contexts, against the usual cuSPARSE and cuBLAS loop
// on the whole GPU, against that loop with device scalars, replayed as a graph, and against the
// same solver on the whole GPU as one place. FP64.
//
//   bench_cg [FILE...]
//
// The files are symmetric positive definite matrices. An iteration's time is the difference between
// a long and a short solve, by the host's clock, over the difference in their iterations. The exit
// status is 1 if a result is wrong or a target is missed.

#include <sharded/algorithm/fill.hpp>
#include <sharded/io/matrix_market.hpp>
#include <sharded/solve/solvers.hpp>

#include "bench/support/gpu_setting.hpp"
#include "bench/support/made_ahead.hpp"
#include "bench/support/solver_timing.hpp"
#include "bench/support/sparse_suite.hpp"
#include "bench/support/whole_gpu_cg.cuh"

#include <iomanip>
#include <iostream>
#include <map>

namespace sharded::bench {
namespace {

constexpr double cg_tolerance = 1e-8;
constexpr std::size_t short_solve = whole_gpu_cg::block_length;
constexpr std::size_t no_limit = 1'000'000;

/// Each must reach the tolerance, or else at the limit have the residual that the first has.
/// Returns the fewest iterations that one took.
std::size_t check_solutions(std::span<const contender> all, const host_csr<double>& A,
                            const std::vector<double>& b, std::size_t limit) {
  std::size_t fewest = limit;
  double first = 0;
  for (const contender& who : all) {
    const std::size_t iterations = who.solve(limit);
    const double residual = relative_residual(A, b, who.solution());
    first = &who == all.data() ? residual : first;
    const bool right = residual <= 2 * cg_tolerance || (iterations == limit && residual < 0.1 &&
                                                        std::abs(residual - first) < 0.01 * first);
    if (!right) {
      throw std::runtime_error(who.name + " is wrong after " + std::to_string(iterations) +
                               " iterations");
    }
    fewest = std::min(fewest, iterations);
  }
  return fewest;
}

/// Our solver on a group, with one solver for each limit on the iterations.
class own_cg {
 public:
  own_cg(const place_group& group, const host_csr<double>& host, const std::vector<double>& rhs)
      : group_(&group),
        matrix_(group, host),
        b_(matrix_.make_row_partitioned()),
        x_(matrix_.make_row_partitioned()) {
    b_.copy_from_host(rhs);
  }

  contender as(std::string name) {
    const auto solve = [this](std::size_t most) {
      const cg_options<double> options{.tolerance = cg_tolerance, .max_iterations = most};
      fill(*group_, x_, 0, blocking::no);
      cg_solver<double>& solver = solvers_.try_emplace(most, options).first->second;
      return solver.solve(*group_, matrix_, b_, x_).iterations;
    };
    return {std::move(name), solve, [this] { return x_.to_host(); }};
  }

 private:
  const place_group* group_;
  sharded_csr<double> matrix_;
  sharded_array<double> b_;
  sharded_array<double> x_;
  std::map<std::size_t, cg_solver<double>> solvers_;
};

struct cg_figures {
  double over_loop;
  double on_one_place;  ///< In microseconds.
};

/// Prints a row of the table.
cg_figures compare_cg(const place_group& group, const std::string& name,
                      const host_csr<double>& host, const std::vector<double>& rhs,
                      std::size_t limit) {
  whole_gpu_cg baseline(host, rhs, cg_tolerance);
  const place_group whole_gpu = place_group::by_devices({0});
  own_cg on_two(group, host, rhs);
  own_cg on_one(whole_gpu, host, rhs);
  const std::array<contender, 4> all{
      {{"the loop on " + name, [&](std::size_t n) { return baseline.solve_with_host_scalars(n); },
        [&] { return baseline.solution(); }},
       {"the graph on " + name, [&](std::size_t n) { return baseline.solve_as_graph(n); },
        [&] { return baseline.solution(); }},
       on_two.as("cg on " + name),
       on_one.as("one place on " + name)}};

  const std::size_t iterations = check_solutions(all, host, rhs, limit);
  const std::size_t long_solve = std::min<std::size_t>(iterations / short_solve, 20) * short_solve;
  if (long_solve <= short_solve) {
    throw std::runtime_error(name + " converges too soon to be timed");
  }
  std::array<double, 4> each{};
  std::array<double, 4> whole{};
  for (std::size_t i = 0; i < all.size(); ++i) {
    each[i] = iteration_microseconds(all[i], short_solve, long_solve);
    whole[i] = solve_microseconds(all[i], limit, 1);
  }
  std::cout << std::setprecision(1) << "| " << name << " | " << each[0] << " | " << each[1] << " | "
            << each[2] << " | " << std::setprecision(2) << each[0] / each[2] << " | "
            << each[1] / each[2] << " | " << iterations << " | " << whole[0] / whole[2] << " | "
            << std::setprecision(1) << each[3] << " |\n"
            << std::setprecision(2) << std::flush;
  return {each[0] / each[2], each[3]};
}

/// Prints the verdicts on small systems.
bool meet_targets(const std::string& label, std::span<const cg_figures> all,
                  double most_microseconds) {
  std::vector<double> gains(all.size());
  std::ranges::transform(all, gains.begin(), &cg_figures::over_loop);
  const bool gains_enough = meets(label, gains, 3);
  const double slowest = std::ranges::max(all, {}, &cg_figures::on_one_place).on_one_place;
  std::cout << "  on one place at most " << slowest << " microseconds, target of "
            << most_microseconds << ": " << (slowest <= most_microseconds ? "met" : "MISSED")
            << '\n';
  return gains_enough && slowest <= most_microseconds;
}

bool run_cg(const std::vector<std::string>& files) {
  const place_group group = place_group::by_green_contexts(2);
  std::cout << setting_of(group) << ". FP64; times in microseconds.\n";
  std::cout
      << std::fixed
      << "\n| matrix | loop | graph | cg | over loop | over graph | iterations | whole solve, "
         "over loop | one place |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|\n";
  std::vector<double> large;
  const std::vector<std::string> names(structured_suite.begin(), structured_suite.end());
  for_each_made_ahead(
      names, &generate_problem, [&](const std::string& name, std::future<problem> made) {
        const problem task = made.get();
        large.push_back(
            compare_cg(group, name, task.matrix, task.expected.y(), 6 * short_solve).over_loop);
      });
  const auto to_the_end = [&](const std::string& name, const host_csr<double>& A) {
    return compare_cg(group, name, A, reference_product(A, std::vector(A.cols, 1.0)).y(), no_limit);
  };
  const std::string cube = "gen:poisson7:64";
  const std::array medium{to_the_end(cube, generate_matrix<double>(cube))};
  std::vector<cg_figures> real;
  real.reserve(files.size());
  for (const std::string& file : files) {
    real.push_back(
        to_the_end(std::filesystem::path(file).filename(), read_matrix_market<double>(file)));
  }
  std::cout << '\n';
  const std::array met{meets("structured", large, 1.6), meet_targets(cube, medium, 18),
                       real.empty() || meet_targets("files", real, 10)};
  return std::ranges::count(met, false) == 0;
}

}  // namespace
}  // namespace sharded::bench

int main(int argc, char** argv) try {
  return sharded::bench::run_cg({argv + 1, argv + argc}) ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "bench_cg: " << failure.what() << '\n';
  return 1;
}
