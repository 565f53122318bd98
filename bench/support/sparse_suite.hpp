#pragma once

#include <sharded/io/generators.hpp>

#include "bench/support/reference_product.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <string_view>
#include <utility>
#include <vector>

// The matrices of the sparse benchmarks.
namespace sharded::bench {

inline constexpr std::array<std::string_view, 4> structured_suite{
    "gen:poisson5:4000", "gen:poisson7:240", "gen:poisson27:150", "gen:fem3:72"};
inline constexpr std::array<std::string_view, 3> irregular_suite{
    "gen:random:4194304", "gen:two-region:8388608", "gen:rmat:22"};

/// A matrix, an x and their product.
struct problem {
  host_csr<double> matrix;
  std::vector<double> x;
  reference_product expected;
};

[[nodiscard]] inline problem make_problem(host_csr<double> matrix) {
  std::vector<double> x(matrix.cols);
  std::mt19937_64 random(1);
  std::ranges::generate(x, [&] { return std::uniform_real_distribution(-1.0, 1.0)(random); });
  reference_product expected(matrix, x);
  return {std::move(matrix), std::move(x), std::move(expected)};
}

[[nodiscard]] inline problem generate_problem(std::string_view name) {
  return make_problem(generate_matrix<double>(name));
}

}  // namespace sharded::bench
