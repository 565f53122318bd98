#pragma once

#include <sharded/solve.hpp>

#include "spec/model/multigrid_cycle.hpp"
#include "tests/property/krylov_support.hpp"

#include <cmath>
#include <random>
#include <string>

// Systems for the tests of multigrid.
namespace sharded::test::multigrid {

namespace by_model = model::multigrid;
using doubles = std::vector<double>;

[[nodiscard]] inline host_csr<double> closed(const by_model::rows& rows) {
  return model::compressed<host_csr<double>>(rows, rows.size());
}

[[nodiscard]] inline host_csr<double> grid(std::size_t side) {
  return generate_matrix<double>("gen:poisson5:" + std::to_string(side));
}

template <class Change>
[[nodiscard]] host_csr<double> changed(const host_csr<double>& A, const Change& change) {
  return closed(by_model::mapped(by_model::opened(A), change));
}

inline void add_edge(by_model::rows& laplacian, std::size_t i, std::size_t j, double weight) {
  laplacian[i][i] += weight;
  laplacian[j][j] += weight;
  laplacian[i][j] -= weight;
  laplacian[j][i] -= weight;
}

/// Diffusion that is held at one corner, with square patches that conduct this much better.
[[nodiscard]] inline host_csr<double> patchy_grid(std::size_t side, double contrast) {
  by_model::rows rows(side * side);
  const auto in_patch = [side](std::size_t i) { return i % side % 8 > 2 && i / side % 8 > 2; };
  model::for_each_entry(grid(side), [&](std::size_t i, std::size_t j, std::size_t) {
    if (i < j) {
      add_edge(rows, i, j, in_patch(i) && in_patch(j) ? contrast : 1);
    }
  });
  rows[0][0] += 1;
  return closed(rows);
}

/// Upwind differences for a flow along the rows and columns.
[[nodiscard]] inline host_csr<double> flow_grid(std::size_t side, double speed) {
  return changed(grid(side), [speed](std::size_t i, std::size_t j, double value) {
    return i == j ? value + (2 * speed) : value - (j < i ? speed : 0);
  });
}

/// It shrinks to one row, so its set-up has few steps.
[[nodiscard]] inline host_csr<double> star_graph(std::size_t nodes) {
  by_model::rows rows(nodes);
  for (std::size_t i = 1; i < nodes; ++i) {
    add_edge(rows, 0, i, 1);
  }
  rows[0][0] += 1;
  return closed(rows);
}

/// Each new node joins that many earlier ones, most often the first few.
[[nodiscard]] inline host_csr<double> power_law_graph(std::size_t nodes, int edges) {
  by_model::rows rows(nodes);
  std::mt19937_64 random(1);
  for (std::size_t i = 1; i < nodes; ++i) {
    for (int k = 0; k < edges; ++k) {
      add_edge(rows, i, random() % i * (random() % i) / i, 1);
    }
  }
  return closed(rows);
}

struct structure {
  host_csr<double> stiffness;
  doubles coordinates;
};

/// A beam of cubes, with a spring between any two corners of each. `support` holds one end.
[[nodiscard]] inline structure truss(std::size_t length, std::size_t side, double support) {
  structure beam;
  const std::size_t nodes = length * side * side;
  for (std::size_t i = 0; i < nodes; ++i) {
    for (const std::size_t along : {i / side / side, i / side % side, i % side}) {
      beam.coordinates.push_back(static_cast<double>(along));
    }
  }
  by_model::rows rows(3 * nodes);
  const auto apart = [&](std::size_t i, std::size_t j, std::size_t axis) {
    return beam.coordinates[(3 * i) + axis] - beam.coordinates[(3 * j) + axis];
  };
  for (std::size_t i = 0; i < nodes; ++i) {
    for (std::size_t j = i - std::min(i, 2 * side * side);
         j < std::min(nodes, i + (2 * side * side)); ++j) {
      const double distance = std::hypot(apart(i, j, 0), apart(i, j, 1), apart(i, j, 2));
      for (std::size_t k = 0; k < 9 && distance < 2; ++k) {
        const double spring = apart(i, j, k / 3) * apart(i, j, k % 3);
        rows[(3 * i) + (k / 3)][(3 * i) + (k % 3)] += spring;
        rows[(3 * i) + (k / 3)][(3 * j) + (k % 3)] -= spring;
      }
    }
  }
  for (std::size_t row = 0; row < 3 * side * side; ++row) {
    rows[row][row] += support;
  }
  beam.stiffness = closed(rows);
  return beam;
}

struct problem {
  host_csr<double> matrix;
  std::size_t block = 1;
  doubles modes{};
};

/// Between them they take every branch of the set-up.
[[nodiscard]] inline problem problem_of_kind(std::size_t kind, std::size_t side) {
  const doubles exponents = random_values<double>(side * side, 2);
  const auto unit = [&](std::size_t i) {
    return std::ldexp(1, static_cast<int>(50 * exponents[i]));
  };
  by_model::rows rows = by_model::opened(grid(side));
  switch (kind) {
    case 0:
      return {patchy_grid(side, 1e4)};
    case 1:
      return {flow_grid(side, 10)};
    case 2:
      return {
          changed(grid(side), [&](std::size_t i, std::size_t, double a) { return -a * unit(i); })};
    case 3:
      return {changed(grid(side), [&](std::size_t i, std::size_t j, double a) {
        return a * unit(i) * unit(j);
      })};
    case 4:
      return {neumann_grid<double>(side), side % 2 == 0 ? 2U : 1U};
    case 5:
      for (std::size_t i = 1; i < rows.size(); ++i) {
        add_edge(rows, 0, i, 0.01);
      }
      rows[side][side] = 1e30;
      return {closed(rows)};
    case 6:
      return {power_law_graph(side * side, 2)};
    default:
      const structure beam = truss(side, 3, 1);
      return {beam.stiffness, 3, rigid_body_modes(beam.coordinates, 3)};
  }
}

inline constexpr std::size_t kinds = 8;

[[nodiscard]] inline by_model::dense by_rows(const doubles& modes, std::size_t rows) {
  by_model::dense split(modes.empty() ? 0 : rows);
  for (std::size_t k = 0; k < modes.size(); ++k) {
    split[k / (modes.size() / rows)].push_back(modes[k]);
  }
  return split;
}

template <sparse_value T>
[[nodiscard]] std::vector<T> cycled(const place_group& group, const linear_operator<T>& M,
                                    const std::vector<T>& r) {
  sharded_array<T> z = sharded_array<T>::allocate(group, r.size());
  M.apply(group, upload(group, r), z);
  return z.to_host();
}

/// With a b that the matrix can give.
[[nodiscard]] inline solution<double> solved_with_amg(const place_group& group,
                                                      const host_csr<double>& A,
                                                      solve_options<double> options = {}) {
  options.preconditioner = preconditioner_kind::amg;
  return solved(group, A, model::spmv(A, random_values<double>(A.rows, 1)), options);
}

}  // namespace sharded::test::multigrid
