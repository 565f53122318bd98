#include "tests/property/krylov_support.hpp"
#include "tests/support/catch.hpp"

#include <string>
#include <vector>

namespace sharded::test::small_solves {
namespace {

/// Symmetric and definite: a path, of which the first few nodes are hubs with that many links.
template <sparse_value T>
host_csr<T> path_with_hubs(std::size_t rows, const std::vector<std::size_t>& hubs) {
  model::open_rows<T> open(rows);
  const std::vector<T> weights = random_values<T>(rows, 2);
  const auto link = [&](std::size_t i, std::size_t j) {
    const T weight = std::abs(weights[(i + j) % rows]);
    for (const auto& [from, to] : {std::pair(i, j), std::pair(j, i)}) {
      open[from][to] -= weight;
      open[from][from] += weight;
    }
  };
  for (std::size_t row = 0; row < rows; ++row) {
    open[row][row] += static_cast<T>(0.01);
    if (row != 0) {
      link(row - 1, row);
    }
    for (std::size_t k = 0; row < hubs.size() && k < hubs[row]; ++k) {
      link(row, rows - 1 - k);
    }
  }
  return model::compressed<host_csr<T>>(open, rows);
}

template <sparse_value T>
std::vector<host_csr<T>> paths() {
  return {path_with_hubs<T>(1, {}), path_with_hubs<T>(333, {29, 30, 200}),
          path_with_hubs<T>(2049, {253, 254, 255, 1021}), path_with_hubs<T>(9001, {40, 700}),
          path_with_hubs<T>(3000, {1500})};
}

template <sparse_value T>
std::vector<host_csr<T>> grids() {
  return {neumann_grid<T>(50), indefinite_grid<T>(70), generate_matrix<T>("gen:fem3:11"),
          generate_matrix<T>("gen:poisson5:512"), generate_matrix<T>("gen:poisson5:513")};
}

template <sparse_value T>
void check_against_the_cpu(const std::vector<host_csr<T>>& systems, std::size_t limit = 1000) {
  const place_group gpu = place_group::by_devices({0});
  for (const host_csr<T>& A : systems) {
    const std::vector<T> b = random_values<T>(A.rows, 1);
    for (const auto kind : {preconditioner_kind::jacobi, preconditioner_kind::none}) {
      const cg_options<T> options{.max_iterations = A.rows < 10'000 ? limit : 45,
                                  .preconditioner = kind,
                                  .block_length = 1 + (A.rows % 19)};
      const solution<T> expected = solve_once(place_group::cpu(1), A, b, options);
      cg_solver<T> solver(options);
      const sharded_csr<T> placed(gpu, A);
      for (int turn = 0; turn < 2; ++turn) {
        const solution<T> found = solve_with(solver, gpu, placed, b);
        INFO(A.rows << " rows, " << to_string(kind));
        CHECK((found.result == expected.result && same_bits(found.x, expected.x)));
      }
    }
  }
}

TEST_CASE("CG on a whole GPU has the CPU's bits, however small the system", "[CG-31]") {
  check_against_the_cpu(paths<double>());
  check_against_the_cpu(paths<float>());
  check_against_the_cpu(grids<double>());
  check_against_the_cpu(grids<float>());
}

// This one is short enough for compute-sanitizer.
TEST_CASE("CG on a whole GPU has the CPU's bits when it is cut short", "[CG-31]") {
  check_against_the_cpu(paths<double>(), 4);
  check_against_the_cpu(paths<float>(), 4);
}

}  // namespace
}  // namespace sharded::test::small_solves
