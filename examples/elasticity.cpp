// A steel cantilever that bends under its own weight, solved with and without rigid-body modes.
// docs/tutorials/elasticity.md walks through it.
// Spec: [DOC-10]

#include <sharded/solve.hpp>

#include <array>
#include <cmath>
#include <cstddef>
#include <exception>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

using namespace sharded;

namespace {

constexpr int cells_along = 160;
constexpr int cells_across = 16;
constexpr double length = 1;  // All units are SI, and the beam has unit thickness.
constexpr double spacing = length / cells_along;
constexpr double height = cells_across * spacing;
constexpr double area = spacing * spacing / 2;  ///< Of a triangle.

constexpr double young = 200e9;
constexpr double poisson = 0.3;
constexpr double weight = 7850 * 9.81;  ///< Per unit of volume.
constexpr double mu = young / (2 * (1 + poisson));
constexpr double lambda = young * poisson / (1 - poisson * poisson);  // Plane stress.

/// Two for each node. Those on the wall, in column 0, cannot move and have none.
constexpr std::size_t n = std::size_t{2} * cells_along * (cells_across + 1);

struct corner {
  int column, row;
  std::array<double, 2> gradient;  ///< Of its shape function.

  [[nodiscard]] int unknown(std::size_t axis) const {
    return 2 * ((column - 1) * (cells_across + 1) + row) + static_cast<int>(axis);
  }
};

struct beam {
  std::vector<int> i, j;
  std::vector<double> stiffness;
  std::vector<double> load = std::vector<double>(n, 0);
  std::vector<double> coordinates;
};

void add_block(beam& model, const corner& a, const corner& b) {
  const auto& g = a.gradient;
  const auto& h = b.gradient;
  for (std::size_t p = 0; p < 2; ++p) {
    for (std::size_t q = 0; q < 2; ++q) {
      const double shear = g[q] * h[p] + (p == q ? g[0] * h[0] + g[1] * h[1] : 0);
      model.i.push_back(a.unknown(p));
      model.j.push_back(b.unknown(q));
      model.stiffness.push_back(area * (lambda * (g[p] * h[q]) + mu * shear));
    }
  }
}

void add_triangle(beam& model, const std::array<corner, 3>& corners) {
  for (const corner& a : corners) {
    if (a.column == 0) {
      continue;
    }
    model.load[static_cast<std::size_t>(a.unknown(1))] -= weight * area / 3;
    for (const corner& b : corners) {
      if (b.column != 0) {
        add_block(model, a, b);
      }
    }
  }
}

beam assemble() {
  constexpr double s = 1 / spacing;
  beam model;
  for (int c = 1; c <= cells_along; ++c) {
    for (int r = 0; r <= cells_across; ++r) {
      model.coordinates.insert(model.coordinates.end(), {c * spacing, r * spacing});
    }
    for (int r = 1; r <= cells_across; ++r) {
      add_triangle(model, {{{c - 1, r - 1, {-s, -s}}, {c, r - 1, {s, 0}}, {c - 1, r, {0, s}}}});
      add_triangle(model, {{{c, r, {s, s}}, {c - 1, r, {-s, 0}}, {c, r - 1, {0, -s}}}});
    }
  }
  return model;
}

struct outcome {
  std::size_t iterations;
  double sag;  ///< Of the free end.
};

outcome bend(const place_group& group, const sharded_csr<double>& K,
             const sharded_array<double>& load, std::string_view title,
             const solve_options<double>& options) {
  sharded_array<double> u = K.make_vector();
  const solve_result result = solve(group, K, load, u, options);
  if (!result.converged()) {
    throw std::runtime_error(std::string(to_string(result.reason)));
  }
  const double sag = -u.to_host().back();
  std::cout << title << ": " << result.iterations << " iterations, sag " << sag << " m\n";
  return {result.iterations, sag};
}

}  // namespace

int main() try {
  std::cout << std::setprecision(4);
  const place_group group = place_group::automatic();
  const beam model = assemble();
  const auto K = sharded_csr<double>::from_triplets(group, n, n, model.i, model.j, model.stiffness);
  sharded_array<double> load = K.make_vector();
  load.copy_from_host(model.load);

  const outcome jacobi =
      bend(group, K, load, "Jacobi", {.preconditioner = preconditioner_kind::jacobi});
  const outcome translations = bend(group, K, load, "Multigrid", {.multigrid = {.block_size = 2}});

  const std::vector<double> modes = rigid_body_modes(model.coordinates, 2);
  const outcome rigid = bend(group, K, load, "Multigrid with the modes",
                             {.multigrid = {.near_null_space = modes, .block_size = 2}});

  const double theory = 1.5 * weight * std::pow(length, 4) / (young * height * height);
  std::cout << "Beam theory: sag " << theory << " m\n";
  const bool is_right = std::abs(rigid.sag / theory - 1) < 0.02 &&
                        std::abs(rigid.sag / jacobi.sag - 1) < 1e-6 &&
                        std::abs(rigid.sag / translations.sag - 1) < 1e-6;
  return is_right && 2 * rigid.iterations < translations.iterations ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
