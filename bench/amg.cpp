// Multigrid with its default settings against Jacobi, on one place of the GPU or else of the CPU,
// and on an H100 against the times of AmgX. FP64, from zero to 1e-8.
//
//   bench_amg SYSTEM...
//
// A system is a generator, whose b is ones, or a file NAME.mtx that `systems.py --mtx` wrote, with
// NAME_b.mtx and NAME_B.mtx beside it. A solve is timed by the host's clock, from a new matrix on
// the place to its answer, with all plans and captures. Its set-up is what a second solve saves.
// The exit status is 1 if an answer is wrong or a target is missed.

#include <sharded/io.hpp>
#include <sharded/solve.hpp>

#include "bench/support/made_ahead.hpp"
#include "bench/support/reference_product.hpp"
#include "bench/support/solver_timing.hpp"

#include <chrono>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <map>
#include <optional>
#include <sstream>

namespace sharded::bench {
namespace {

/// AmgX's milliseconds are for an H100; docs/performance.md says how they were measured.
struct suite_member {
  std::size_t rows;
  std::size_t most_iterations;
  double amgx_total;
  double amgx_solve;
};

struct linear_system {
  std::string name;
  host_csr<double> matrix;
  std::vector<double> b;
  amg_options<double> options{};
};

/// Nothing for a system of that name at another size.
std::optional<suite_member> as_member(const linear_system& system) {
  static const std::map<std::string, suite_member> suite{
      {"gen:poisson5:4000", {16'000'000, 25, 404, 126}},
      {"gen:poisson7:240", {13'824'000, 25, 398, 111}},
      {"gen:poisson27:150", {3'375'000, 25, 199, 39}},
      {"reservoir", {4'018'560, 25, 175, 37}},
      {"poisson", {972'066, 35, 90, 41}},
      {"jumps", {972'066, 35, 94, 53}},
      {"anisotropic", {972'066, 200, 295, 231}},
      {"convection", {972'066, 50, 191, 122}},
      {"elasticity", {983'934, 70, 1230, 1091}}};
  const auto found = suite.find(system.name);
  if (found == suite.end() || found->second.rows != system.matrix.rows) {
    return std::nullopt;
  }
  return found->second;
}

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
  double total = 0;
  double again = 0;  ///< With the same solver.

  [[nodiscard]] double setup() const { return total - again; }
};

timed_solve time_solve(const place_group& group, const linear_system& system,
                       solve_options<double> options, bool repeats = true) {
  const sharded_csr<double> A(group, system.matrix);
  sharded_array<double> b = A.make_vector();
  b.copy_from_host(system.b);
  linear_solver<double> solver(std::move(options));
  timed_solve timed;
  const auto from_zero = [&] {
    sharded_array<double> x = A.make_vector();
    group.sync();
    const double time = milliseconds_of([&] { timed.result = solver.solve(group, A, b, x); });
    if (!timed.result.converged() ||
        relative_residual(system.matrix, system.b, x.to_host()) > 1.1e-8) {
      throw std::runtime_error(system.name + " was not solved");
    }
    return time;
  };
  timed.total = from_zero();
  timed.again = repeats ? from_zero() : 0;
  return timed;
}

timed_solve time_multigrid(const place_group& group, const linear_system& system) {
  const linear_system warm_up = load_system("gen:poisson5:200");
  for (const solver_method method : {solver_method::cg, solver_method::bicgstab}) {
    static_cast<void>(time_solve(group, warm_up, {.method = method}, false));
  }
  timed_solve timed = time_solve(group, system, {.multigrid = system.options});
  if (!timed.result.used_multigrid || !timed.result.multigrid) {
    throw std::runtime_error(system.name + " was solved without multigrid");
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
  const hierarchy_costs costs{share(group.memory_usage(0).bytes), share(group.peak_bytes(0)),
                              milliseconds_of([&] { M.refresh(group, A); })};
  static_cast<void>(time_solve(group, system, {.preconditioner = M}, false));
  return costs;
}

/// A new one for each measurement, since the peak of its memory is never reset.
place_group make_group() {
  return place_group::device_count() != 0 ? place_group::by_devices({0}) : place_group::cpu(1);
}

/// The second table, which is printed after the first.
class time_to_solution {
 public:
  void add(const linear_system& system, const timed_solve& ours, double refresh) {
    const timed_solve on_two = time_multigrid(place_group::by_green_contexts(2), system);
    refresh_gains_.push_back(ours.setup() / refresh);
    shares_of_two_.push_back(ours.total / on_two.total);
    rows_ << std::fixed << std::setprecision(0) << "| " << system.name << " | " << ours.setup()
          << " | " << ours.again << " | " << refresh << " | " << on_two.total << " | ";
    const std::optional<suite_member> member = as_member(system);
    if (!member || make_group().place(0).device_name.find("H100") == std::string::npos) {
      rows_ << "| | | |\n";
      return;
    }
    total_gains_.push_back(member->amgx_total / ours.total);
    solve_gains_.push_back(member->amgx_solve / ours.again);
    rows_ << member->amgx_total << " | " << member->amgx_solve << " | " << std::setprecision(2)
          << total_gains_.back() << " | " << solve_gains_.back() << " |\n";
  }

  /// Returns whether the targets are met.
  [[nodiscard]] bool print() const {
    if (refresh_gains_.empty()) {
      return true;
    }
    std::cout << "\n| system | set-up | solve | refresh | total on two places | AmgX, total | "
                 "AmgX, solve | speedup, total | speedup, solve |\n"
                 "|---|--:|--:|--:|--:|--:|--:|--:|--:|\n"
              << rows_.str() << '\n'
              << std::setprecision(2);
    bool met = meets("refresh over set-up", refresh_gains_, 3);
    met = meets("two green contexts over one place", shares_of_two_, 1 / 1.1, 1 / 1.1) && met;
    if (!total_gains_.empty()) {
      met = meets("set-up and solve over AmgX", total_gains_, 2, 1) && met;
      met = meets("solve over AmgX", solve_gains_, 2.5, 1.3) && met;
    } else {
      std::cout << "- over AmgX: not run, since its times are for the suite on an H100\n";
    }
    return met;
  }

 private:
  std::ostringstream rows_;
  std::vector<double> refresh_gains_;
  std::vector<double> shares_of_two_;
  std::vector<double> total_gains_;
  std::vector<double> solve_gains_;
};

/// Prints a row of the first table, and returns whether it meets the targets.
bool compare(const linear_system& system, time_to_solution& second_table) {
  const timed_solve ours = time_multigrid(make_group(), system);
  const hierarchy_costs costs = measure_hierarchy(make_group(), system);
  const timed_solve jacobi =
      time_solve(make_group(), system, {.preconditioner = preconditioner_kind::jacobi}, false);
  if (place_group::device_count() != 0) {
    second_table.add(system, ours, costs.refresh);
  }
  const double complexity = ours.result.multigrid->operator_complexity();
  const std::optional<suite_member> member = as_member(system);
  const bool met = (!member || ours.result.iterations <= member->most_iterations) &&
                   complexity < 2.3 && costs.kept <= 3 && costs.peak <= 6 &&
                   ours.total < jacobi.total;
  std::cout << std::fixed << "| " << system.name << " | " << system.matrix.rows << " | "
            << ours.result.iterations << " | " << std::setprecision(2) << complexity << " | "
            << costs.kept << " | " << costs.peak << " | " << std::setprecision(0) << ours.total
            << " | " << jacobi.total << " (" << jacobi.result.iterations << ") | "
            << std::setprecision(1) << jacobi.total / ours.total << (met ? " |\n" : " MISSED |\n")
            << std::flush;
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
               "| system | rows | iterations | complexity | memory | peak | multigrid | "
               "Jacobi | speedup |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|\n";
  bool met = true;
  time_to_solution second_table;
  for_each_made_ahead(sources, &load_system,
                      [&](const std::string& /*source*/, std::future<linear_system> made) {
                        met = compare(made.get(), second_table) && met;
                      });
  return second_table.print() && met ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "bench_amg: " << failure.what() << '\n';
  return 1;
}
