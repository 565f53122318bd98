#pragma once

#include <sharded/io/generators.hpp>
#include <sharded/io/matrix_market.hpp>
#include <sharded/places/place_group.hpp>

#include "bench/support/reference_product.hpp"
#include "bench/support/whole_gpu_csr.hpp"

#include <array>
#include <cmath>
#include <filesystem>
#include <future>
#include <iomanip>
#include <iostream>
#include <random>
#include <span>

// The matrices of the sparse benchmarks, and the parts of their reports that are alike.
namespace sharded::bench {

inline constexpr std::size_t tiled_nonzeros = 50'000'000;
inline constexpr std::array structured{"gen:poisson5:4000", "gen:poisson7:240", "gen:poisson27:150",
                                       "gen:fem3:72"};
inline constexpr std::array irregular{"gen:random:4194304", "gen:two-region:8388608",
                                      "gen:rmat:22"};

inline std::vector<std::string> generated_suite() {
  std::vector<std::string> suite(structured.begin(), structured.end());
  suite.insert(suite.end(), irregular.begin(), irregular.end());
  return suite;
}

struct problem {
  std::string name;
  host_csr<double> matrix;
  std::vector<double> x;
  reference_product expected;
};

inline host_csr<double> read_tiled(const std::string& file) {
  const host_csr<double> one = read_matrix_market<double>(file);
  if (one.nnz() == 0) {
    throw std::runtime_error(file + " has no nonzeros to time");
  }
  const std::size_t size = std::max({one.nnz(), one.rows, one.cols});
  return tile_diagonal(one, std::max<std::size_t>(1, tiled_nonzeros / size));
}

inline problem make_problem(const std::string& source) {
  host_csr<double> matrix =
      source.starts_with("gen:") ? generate_matrix<double>(source) : read_tiled(source);
  std::vector<double> x(matrix.cols);
  std::mt19937_64 random(1);
  std::ranges::generate(x, [&] { return std::uniform_real_distribution(-1.0, 1.0)(random); });
  reference_product expected(matrix, x);
  return {std::filesystem::path(source).filename(), std::move(matrix), std::move(x),
          std::move(expected)};
}

/// Making a matrix takes far longer than timing it, so the next few are made meanwhile.
inline void for_each_problem(const std::vector<std::string>& sources,
                             const std::function<void(const problem&)>& visit) {
  constexpr std::size_t made_ahead = 6;
  std::vector<std::future<problem>> problems;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    while (problems.size() < std::min(sources.size(), i + 1 + made_ahead)) {
      problems.push_back(std::async(std::launch::async, make_problem, sources[problems.size()]));
    }
    visit(problems[i].get());
  }
}

inline void print_setting(const place_group& group) {
  int runtime = 0;
  int driver = 0;
  check(cudaRuntimeGetVersion(&runtime));
  check(cudaDriverGetVersion(&driver));
  const auto cuda = [](int version) {
    return std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
  };
  const auto cusparse = [](libraryPropertyType part) {
    int number = 0;
    check(cusparseGetProperty(part, &number));
    return number;
  };
  std::cout << group.place(0).device_name << ", places of " << group.place(0).sm_count << " and "
            << group.place(1).sm_count << " SMs; CUDA runtime " << cuda(runtime) << ", driver API "
            << cuda(driver) << ", cuSPARSE " << cusparse(MAJOR_VERSION) << '.'
            << cusparse(MINOR_VERSION) << '.' << cusparse(PATCH_LEVEL)
            << ". FP64; times in microseconds.\n";
}

struct summary {
  double mean;
  double minimum;
};

inline summary summarize(std::string_view label, std::span<const double> speedups) {
  double logs = 0;
  for (const double speedup : speedups) {
    logs += std::log(speedup);
  }
  const summary all{std::exp(logs / static_cast<double>(speedups.size())),
                    std::ranges::min(speedups)};
  std::cout << std::setprecision(2) << "- " << label << ": geometric mean " << all.mean
            << "x, minimum " << all.minimum << "x\n";
  return all;
}

}  // namespace sharded::bench
