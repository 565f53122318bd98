#pragma once

#include <sharded/io/generators.hpp>
#include <sharded/solve/cg.hpp>

#include "spec/model/cg.hpp"
#include "tests/support/data.hpp"
#include "tests/support/groups.hpp"

#include <vector>

namespace sharded::test {

template <sparse_value T>
struct solution {
  cg_result result;
  std::vector<T> x;
};

/// From `guess`, or else from zero.
template <sparse_value T>
[[nodiscard]] solution<T> solve_with(cg_solver<T>& solver, const place_group& group,
                                     const sharded_csr<T>& A, const std::vector<T>& b,
                                     const std::vector<T>& guess = {}) {
  sharded_array<T> x = upload(group, guess.empty() ? std::vector<T>(b.size()) : guess);
  const cg_result result = solver.solve(group, A, upload(group, b), x);
  return {result, x.to_host()};
}

template <sparse_value T>
[[nodiscard]] solution<T> solve_once(const place_group& group, const host_csr<T>& A,
                                     const std::vector<T>& b, const cg_options<T>& options = {},
                                     const std::vector<T>& guess = {}) {
  cg_solver<T> solver(options);
  return solve_with(solver, group, sharded_csr<T>(group, A), b, guess);
}

/// The model's solve with Jacobi, from zero.
template <sparse_value T>
[[nodiscard]] model::cg_outcome<T> modelled(const host_csr<T>& A, const std::vector<T>& b,
                                            double tolerance = 1e-8) {
  return model::cg(A, b, std::vector<T>(b.size()),
                   {.precondition = model::jacobi(A), .tolerance = tolerance});
}

template <sparse_value T>
[[nodiscard]] bool matches(const solution<T>& found, const model::cg_outcome<T>& expected) {
  const cg_result& result = found.result;
  return same_bits(found.x, expected.x) && result.history == expected.history &&
         result.iterations == expected.iterations() && result.restarts == expected.restarts &&
         result.relative_residual == expected.residual;
}

}  // namespace sharded::test
