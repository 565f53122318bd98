// The native product on two green contexts, against cuSPARSE on the whole GPU, in FP64.
//
//   bench_spmv [FILE...]
//
// It times the generated suite, and then each Matrix Market file repeated down the diagonal. The
// exit status is 1 if a result is wrong or the generated suite misses its target.

#include <sharded/sparse/rebalance.hpp>
#include <sharded/sparse/spmv.hpp>

#include "bench/support/sparse_suite.hpp"
#include "bench/support/whole_gpu_spmv.hpp"

#include <chrono>
#include <iomanip>
#include <iostream>
#include <span>

namespace sharded::bench {
namespace {

constexpr double target_mean = 1.2;
constexpr double target_minimum = 0.9;

/// Times are in microseconds.
struct native_result {
  double product = 0;
  double rebalanced = 0;
  double plan = 0;
  std::size_t plan_bytes = 0;
};

class benchmark {
 public:
  benchmark() { print_setting(group_); }

  /// Prints a table of the matrices, and returns each one's speedup.
  [[nodiscard]] std::vector<double> compare(const std::vector<std::string>& sources) const {
    std::cout
        << "\n| matrix | ALG1 | ALG2 | native | speedup | rebalanced | plan time | plan memory "
           "|\n|---|--:|--:|--:|--:|--:|--:|--:|\n";
    std::vector<double> speedups;
    for_each_problem(sources, [&](const problem& task) { speedups.push_back(compare(task)); });
    return speedups;
  }

 private:
  [[nodiscard]] double compare(const problem& task) const {
    whole_gpu_spmv baseline(task.matrix, task.x, stream_.get());
    const double alg1 = time_baseline(baseline, CUSPARSE_SPMV_CSR_ALG1, task);
    const double alg2 = time_baseline(baseline, CUSPARSE_SPMV_CSR_ALG2, task);
    const native_result native = run_native(task);
    const double speedup = std::min(alg1, alg2) / native.product;
    const auto csr_bytes = static_cast<double>(12 * task.matrix.nnz() + 4 * (task.matrix.rows + 1));
    std::cout << std::setprecision(0) << "| " << task.name << " | " << alg1 << " | " << alg2
              << " | " << native.product << " | " << std::setprecision(2) << speedup << " | "
              << std::setprecision(0) << native.rebalanced << " | " << native.plan << " | "
              << 100 * static_cast<double>(native.plan_bytes) / csr_bytes << "% |\n"
              << std::flush;
    return speedup;
  }

  [[nodiscard]] double time_baseline(whole_gpu_spmv& baseline, cusparseSpMVAlg_t algorithm,
                                     const problem& task) const {
    baseline.prepare(algorithm);
    baseline.multiply();
    task.expected.require(baseline.result(), "cuSPARSE on " + task.name);
    return median_microseconds(stream_.get(), [&](int calls) {
      for (int i = 0; i < calls; ++i) {
        baseline.multiply();
      }
    });
  }

  [[nodiscard]] native_result run_native(const problem& task) const {
    sharded_csr<double> A(group_, task.matrix);
    auto x = sharded_array<double>::allocate_contiguous(group_, A.cols());
    x.copy_from_host(task.x);
    native_result result = measure_plan(A, x);
    result.product = time_native(A, x, task);
    rebalance(group_, A, x);
    result.rebalanced = time_native(A, x, task);
    return result;
  }

  /// By the host's clock, with the first product included.
  [[nodiscard]] native_result measure_plan(const sharded_csr<double>& A,
                                           const sharded_array<double>& x) const {
    auto y = A.make_row_partitioned();
    const std::size_t before = settled_bytes();
    const auto start = std::chrono::steady_clock::now();
    spmv(group_, A, x, y);
    const std::size_t after = settled_bytes();
    const std::chrono::duration<double, std::micro> taken =
        std::chrono::steady_clock::now() - start;
    return {.plan = taken.count(), .plan_bytes = after - before};
  }

  [[nodiscard]] std::size_t settled_bytes() const {
    group_.sync();
    return group_.memory_usage(0).bytes + group_.memory_usage(1).bytes;
  }

  [[nodiscard]] double time_native(const sharded_csr<double>& A, const sharded_array<double>& x,
                                   const problem& task) const {
    auto y = A.make_row_partitioned();
    // The pool may hand back memory that already holds the answer.
    std::vector<double> result(A.rows(), std::numeric_limits<double>::quiet_NaN());
    y.copy_from_host(result);
    spmv(group_, A, x, y);
    y.copy_to_host(result);
    task.expected.require(result, "the native engine on " + task.name);
    return median_microseconds(stream_.get(), [&](int calls) {
      group_.fork_from(stream_.get());
      for (int i = 0; i < calls; ++i) {
        spmv(group_, A, x, y);
      }
      group_.join_into(stream_.get());
    });
  }

  place_group group_ = place_group::by_green_contexts(2);
  owned<cudaStream_t> stream_ = make_stream();
};

int run(const std::vector<std::string>& files) {
  const benchmark bench;
  std::cout << std::fixed;
  const std::vector<double> speedups = bench.compare(generated_suite());
  std::cout << '\n';
  summarize("structured", std::span(speedups).first(structured.size()));
  summarize("irregular", std::span(speedups).last(irregular.size()));
  const summary all = summarize("all seven", speedups);
  const bool met = all.mean >= target_mean && all.minimum >= target_minimum;
  std::cout << "- target of " << target_mean << "x, with none under " << target_minimum
            << "x: " << (met ? "met" : "MISSED") << '\n';
  if (!files.empty()) {
    const std::vector<double> tiled = bench.compare(files);
    std::cout << '\n';
    summarize("tiled", tiled);
  }
  return met ? 0 : 1;
}

}  // namespace
}  // namespace sharded::bench

int main(int argc, char** argv) {
  try {
    return sharded::bench::run({argv + 1, argv + argc});
  } catch (const std::exception& failure) {
    std::cerr << "bench_spmv: " << failure.what() << '\n';
    return 1;
  }
}
