// The steady temperature of a heated plate whose conductivity rises with its temperature. Each step
// solves a matrix of the same pattern with new values. docs/tutorials/heat.md walks through it.
// Spec: [DOC-9]

#include <sharded/solve.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <exception>
#include <iostream>
#include <span>
#include <vector>

using namespace sharded;

namespace {

constexpr std::size_t side = 63;  ///< Nodes in each direction.
constexpr std::size_t n = side * side;
constexpr double spacing = 1.0 / (side + 1);
constexpr double heating = 12;

struct triplets {
  std::vector<int> i, j;
  std::vector<double> values;

  void add(std::size_t row, std::size_t column, double value) {
    i.push_back(static_cast<int>(row));
    j.push_back(static_cast<int>(column));
    values.push_back(value);
  }
};

triplets assemble(std::span<const double> temperature) {
  triplets entries;
  const auto connect = [&](std::size_t a, std::size_t b) {
    const double conductivity = 1 + (temperature[a] + temperature[b]) / 2;
    entries.add(a, a, conductivity);
    entries.add(b, b, conductivity);
    entries.add(a, b, -conductivity);
    entries.add(b, a, -conductivity);
  };
  for (std::size_t node = 0; node < n; ++node) {
    const std::size_t column = node % side;
    if (column + 1 < side) {
      connect(node, node + 1);
    }
    if (node + side < n) {
      connect(node, node + side);
    }
    if (column == 0 || column + 1 == side) {
      entries.add(node, node, 1 + temperature[node] / 2);  // To an edge that is held at zero.
    }
  }
  return entries;
}

/// The equation is linear in T + T^2 / 2, whose solution is a parabola, on the grid as well.
double largest_error(std::span<const double> temperature) {
  double error = 0;
  for (std::size_t node = 0; node < n; ++node) {
    const double position = static_cast<double>(node % side + 1) * spacing;
    const double exact = std::sqrt(1 + heating * position * (1 - position)) - 1;
    error = std::max(error, std::abs(temperature[node] - exact));
  }
  return error;
}

}  // namespace

int main() try {
  const place_group group = place_group::automatic();
  const triplets cold = assemble(std::vector<double>(n, 0));
  auto A = sharded_csr<double>::from_triplets(group, n, n, cold.i, cold.j, cold.values);

  sharded_array<double> b = A.make_vector();
  sharded_array<double> x = A.make_vector();
  b.copy_from_host(std::vector<double>(n, heating * spacing * spacing));

  amg<double> M(group, A);
  cg_solver<double> solver({.preconditioner = M});
  solve_result result = solver.solve(group, A, b, x);
  std::cout << "Iterations: " << result.iterations;

  for (int step = 1; step < 30 && result.converged() && result.iterations > 0; ++step) {
    A.set_values(assemble(x.to_host()).values);
    M.refresh(group, A);
    result = solver.solve(group, A, b, x);
    std::cout << ' ' << result.iterations;
  }

  const std::vector<double> temperature = x.to_host();
  const bool is_right = result.converged() && largest_error(temperature) < 1e-7;
  std::cout << "\nTemperature at the center: " << std::fixed << temperature[n / 2] << '\n'
            << (is_right ? "Every node is within 1e-7 of the exact solution.\n" : "Failed.\n");
  return is_right ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
