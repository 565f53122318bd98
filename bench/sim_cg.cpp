// Times a simulated solve, with hazard checks on, against Eigen's CG on one thread. Both use
// Jacobi, and both times include setting it up. Exits with status 1 if it misses the target or
// either answer is wrong.

#include <sharded/sharded.hpp>

#include "bench/support/reference_product.hpp"
#include "bench/thread_time.hpp"

#include <Eigen/IterativeLinearSolvers>

#include <algorithm>
#include <exception>
#include <iomanip>
#include <iostream>
#include <limits>
#include <string_view>
#include <vector>

namespace sharded::bench {
namespace {

constexpr std::string_view system_name = "gen:poisson7:100";
constexpr int solves = 3;
constexpr double tolerance = 1e-8;
constexpr double most_slowdown = 1.5;

// Rows and both triangles are the form in which Eigen's CG is fastest.
using eigen_matrix = Eigen::SparseMatrix<double, Eigen::RowMajor>;
using eigen_cg = Eigen::ConjugateGradient<eigen_matrix, Eigen::Lower | Eigen::Upper>;

struct timed_solve {
  double seconds = std::numeric_limits<double>::infinity();
  std::size_t iterations = 0;
  std::vector<double> x{};
};

void time_eigen(const host_csr<double>& host, const std::vector<double>& b, timed_solve& best) {
  const auto size = static_cast<Eigen::Index>(host.rows);
  const std::vector<int> offsets(host.offsets.begin(), host.offsets.end());
  const Eigen::Map<const eigen_matrix> A(size, size, offsets.back(), offsets.data(),
                                         host.colinds.data(), host.values.data());
  Eigen::VectorXd x;
  best.seconds = std::min(best.seconds, thread_seconds([&] {
                            eigen_cg solver(A);
                            solver.setTolerance(tolerance);
                            x = solver.solve(Eigen::Map<const Eigen::VectorXd>(b.data(), size));
                            best.iterations = static_cast<std::size_t>(solver.iterations());
                          }));
  best.x.assign(x.begin(), x.end());
}

void time_simulator(const host_csr<double>& host, const std::vector<double>& rhs,
                    timed_solve& best) {
  const place_group group = place_group::simulated(sim::options{.hazard_checks = sim::checks::on});
  const sharded_csr<double> A(group, host);
  auto b = A.make_row_partitioned();
  auto x = A.make_row_partitioned();
  b.copy_from_host(rhs);
  best.seconds = std::min(best.seconds, thread_seconds([&] {
                            fill(group, x, 0);
                            best.iterations =
                                cg(group, A, b, x, {.tolerance = tolerance}).iterations;
                          }));
  best.x = x.to_host();
}

bool compare_with_eigen() {
  const host_csr<double> A = generate_matrix<double>(system_name);
  const std::vector<double> b = reference_product(A, std::vector(A.cols, 1.0)).y();
  timed_solve eigen;
  timed_solve simulator;
  // They take turns, so that both meet the same load on the machine.
  for (int run = 0; run < solves; ++run) {
    time_eigen(A, b, eigen);
    time_simulator(A, b, simulator);
  }
  const bool solved = relative_residual(A, b, eigen.x) <= 1.01 * tolerance &&
                      relative_residual(A, b, simulator.x) <= 1.01 * tolerance;
  std::cout << std::fixed << std::setprecision(2) << system_name << ", processor time, best of "
            << solves << ": Eigen " << eigen.seconds << " s for " << eigen.iterations
            << " iterations, simulator " << simulator.seconds << " s for " << simulator.iterations
            << ", " << simulator.seconds / eigen.seconds << "x (target: at most " << most_slowdown
            << "x)\n"
            << (solved ? "" : "An answer misses the tolerance.\n");
  return solved && simulator.seconds <= most_slowdown * eigen.seconds;
}

}  // namespace
}  // namespace sharded::bench

int main() try {
  return sharded::bench::compare_with_eigen() ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "bench_sim_cg: " << failure.what() << '\n';
  return 1;
}
