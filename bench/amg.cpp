// Multigrid with its default settings against Jacobi, on one place of the GPU or else of the CPU.
// FP64, from zero to 1e-8.
//
//   bench_amg SYSTEM...
//
// A system is a generator, whose b is ones, or a file NAME.mtx that `systems.py --mtx` wrote, with
// NAME_b.mtx and NAME_B.mtx beside it. A solve is timed by the host's clock, from a new matrix on
// the place to its answer, with all plans and captures. The exit status is 1 if an answer is wrong
// or a target is missed.

#include <sharded/io.hpp>
#include <sharded/solve.hpp>

#include "bench/support/made_ahead.hpp"
#include "bench/support/reference_product.hpp"

#include <chrono>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <map>

namespace sharded::bench {
namespace {

/// For the suite at its full sizes.
const std::map<std::string, std::size_t>& most_iterations() {
  static const std::map<std::string, std::size_t> limits{
      {"gen:poisson5:4000", 25}, {"gen:poisson7:240", 25}, {"gen:poisson27:150", 25},
      {"reservoir", 25},         {"poisson", 35},          {"jumps", 35},
      {"convection", 50},        {"elasticity", 70},       {"anisotropic", 200}};
  return limits;
}

struct linear_system {
  std::string name;
  host_csr<double> matrix;
  std::vector<double> b;
  amg_options<double> options{};
};

linear_system load_system(const std::string& source) {
  if (source.starts_with("gen:")) {
    host_csr<double> matrix = generate_matrix<double>(source);
    std::vector<double> ones(matrix.rows, 1);
    return {source, std::move(matrix), std::move(ones)};
  }
  const std::filesystem::path path(source);
  const std::string stem = path.parent_path() / path.stem();
  linear_system system{path.stem(), read_matrix_market<double>(source),
                       read_vector<double>(stem + "_b.mtx")};
  // Any other system's mode is the constant.
  if (const auto modes = read_vectors<double>(stem + "_B.mtx"); modes.size() == 6) {
    std::vector<double> by_rows(modes.size() * system.b.size());
    for (std::size_t k = 0; k < by_rows.size(); ++k) {
      by_rows[k] = modes[k % modes.size()][k / modes.size()];
    }
    system.options = {.near_null_space = by_rows, .block_size = 3};
  }
  return system;
}

double milliseconds_of(const std::function<void()>& call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

struct timed_solve {
  solve_result result;
  double setup = 0;
  double total = 0;
};

timed_solve time_solve(const place_group& group, const linear_system& system,
                       solve_options<double> options) {
  const sharded_csr<double> A(group, system.matrix);
  sharded_array<double> b = A.make_vector();
  sharded_array<double> x = A.make_vector();
  b.copy_from_host(system.b);
  linear_solver<double> solver(std::move(options));
  timed_solve timed;
  timed.total = milliseconds_of([&] { timed.result = solver.solve(group, A, b, x); });
  timed.setup = solver.setup_seconds() * 1e3;
  if (!timed.result.converged() ||
      relative_residual(system.matrix, system.b, x.to_host()) > 1.1e-8) {
    throw std::runtime_error(system.name + " was not solved");
  }
  return timed;
}

/// Memory is in multiples of the matrix's.
struct hierarchy_costs {
  double kept;
  double peak;
  double refresh;
};

hierarchy_costs measure_hierarchy(const place_group& group, const linear_system& system) {
  const sharded_csr<double> A(group, system.matrix);
  const std::size_t before = group.memory_usage(0).bytes;
  amg<double> M(group, A, system.options);
  const auto share = [&](std::size_t bytes) {
    return static_cast<double>(bytes - before) / static_cast<double>(before);
  };
  return {share(group.memory_usage(0).bytes), share(group.peak_bytes(0)),
          milliseconds_of([&] { M.refresh(group, A); })};
}

/// A new one for each system, since the peak of its memory is never reset.
place_group make_group() {
  return place_group::device_count() != 0 ? place_group::by_devices({0}) : place_group::cpu(1);
}

/// Prints a row of the table, and returns whether it meets the targets.
bool compare(const linear_system& system) {
  const place_group group = make_group();
  const hierarchy_costs costs = measure_hierarchy(group, system);
  const linear_system warm_up = load_system("gen:poisson5:200");
  for (const solver_method method : {solver_method::cg, solver_method::bicgstab}) {
    static_cast<void>(time_solve(group, warm_up, {.method = method}));
  }
  const timed_solve ours = time_solve(group, system, {.multigrid = system.options});
  const timed_solve jacobi =
      time_solve(group, system, {.preconditioner = preconditioner_kind::jacobi});
  if (!ours.result.used_multigrid || !ours.result.multigrid) {
    throw std::runtime_error(system.name + " was solved without multigrid");
  }
  const double complexity = ours.result.multigrid->operator_complexity();
  const auto limit = most_iterations().find(system.name);
  const bool must_win = !system.name.starts_with("gen:poisson27");
  const bool met = (limit == most_iterations().end() || ours.result.iterations <= limit->second) &&
                   complexity < 2.3 && costs.kept <= 3 && costs.peak <= 6 &&
                   (ours.total < jacobi.total || !must_win);
  std::cout << std::fixed << "| " << system.name << " | " << system.matrix.rows << " | "
            << ours.result.iterations << " | " << std::setprecision(2) << complexity << " | "
            << costs.kept << " | " << costs.peak << " | " << std::setprecision(0) << ours.setup
            << " | " << ours.total - ours.setup << " | " << costs.refresh << " | " << jacobi.total
            << " (" << jacobi.result.iterations << ") | " << std::setprecision(1)
            << jacobi.total / ours.total << (met ? " |\n" : " MISSED |\n") << std::flush;
  return met;
}

}  // namespace
}  // namespace sharded::bench

int main(int argc, char** argv) try {
  using namespace sharded::bench;
  const std::vector<std::string> sources(argv + 1, argv + argc);
  if (sources.empty()) {
    std::cerr << "usage: bench_amg SYSTEM...\n";
    return 2;
  }
  std::cout << make_group().place(0).device_name
            << ". Times in milliseconds, and memory in multiples of the matrix's.\n\n"
               "| system | rows | iterations | complexity | memory | peak | set-up | solve | "
               "refresh | Jacobi | speedup |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n";
  bool met = true;
  for_each_made_ahead(sources, &load_system,
                      [&](const std::string& /*source*/, std::future<linear_system> made) {
                        met = compare(made.get()) && met;
                      });
  return met ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "bench_amg: " << failure.what() << '\n';
  return 1;
}
