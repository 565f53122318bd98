// A A by `spgemm` on one GPU, against the fastest of cuSPARSE's three SpGEMM algorithms that
// succeeds, and `refresh_spgemm` against `spgemm`. FP64.
//
//   bench_spgemm [MATRIX...]     files or generators; by default three grids of a million rows
//
// A product is timed by the host's clock, from operands on the device to a new matrix there, with
// its allocations. The exit status is 1 if a result is wrong or a target is missed.

#include <sharded/io.hpp>
#include <sharded/sparse.hpp>

#include "bench/support/gpu_setting.hpp"
#include "bench/support/solver_timing.hpp"
#include "bench/support/whole_gpu_csr.hpp"

#include <cmath>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <limits>

namespace sharded::bench {
namespace {

/// Its memory comes from a pool that keeps what is freed, as the library's does.
class whole_gpu_square {
 public:
  explicit whole_gpu_square(const host_csr<double>& A)
      : csr_(A, stream_.get()), a_(csr_.describe()) {
    cudaMemPool_t pool = nullptr;
    std::uint64_t all = std::numeric_limits<std::uint64_t>::max();
    check(cudaDeviceGetDefaultMemPool(&pool, 0));
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &all));
  }

  /// Blocks. With `result`, it also copies the product there.
  void multiply(cusparseSpGEMMAlg_t algorithm, host_csr<double>* result = nullptr) const {
    const auto rows = static_cast<std::size_t>(csr_.rows());
    const std::shared_ptr<void> offsets = allocate((rows + 1) * sizeof(std::int32_t));
    cusparseSpMatDescr_t c = nullptr;
    check(cusparseCreateCsr(&c, csr_.rows(), csr_.cols(), 0, offsets.get(), nullptr, nullptr,
                            CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                            CUDA_R_64F));
    const owned<cusparseSpMatDescr_t> c_owner(c, cusparseDestroySpMat);
    cusparseSpGEMMDescr_t plan = nullptr;
    check(cusparseSpGEMM_createDescr(&plan));
    const owned<cusparseSpGEMMDescr_t> plan_owner(plan, cusparseSpGEMM_destroyDescr);
    const auto call = [&](auto function, auto... last) {
      const double one = 1;
      const double zero = 0;
      check(function(csr_.handle(), CUSPARSE_OPERATION_NON_TRANSPOSE,
                     CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a_.get(), a_.get(), &zero, c,
                     CUDA_R_64F, algorithm, plan, last...));
    };
    std::size_t bytes = 0;
    call(cusparseSpGEMM_workEstimation, &bytes, nullptr);
    const std::shared_ptr<void> for_estimate = allocate(bytes);
    call(cusparseSpGEMM_workEstimation, &bytes, for_estimate.get());
    if (algorithm == CUSPARSE_SPGEMM_ALG1) {
      call(cusparseSpGEMM_compute, &bytes, nullptr);
    } else {
      constexpr float chunk_fraction = 0.2F;
      std::size_t own = 0;
      call(cusparseSpGEMM_estimateMemory, chunk_fraction, &own, nullptr, nullptr);
      call(cusparseSpGEMM_estimateMemory, chunk_fraction, &own, allocate(own).get(), &bytes);
    }
    const std::shared_ptr<void> for_product = allocate(bytes);
    call(cusparseSpGEMM_compute, &bytes, for_product.get());
    std::int64_t side = 0;
    std::int64_t count = 0;
    check(cusparseSpMatGetSize(c, &side, &side, &count));
    const auto nnz = static_cast<std::size_t>(count);
    const std::shared_ptr<void> colinds = allocate(nnz * sizeof(std::int32_t));
    const std::shared_ptr<void> values = allocate(nnz * sizeof(double));
    check(cusparseCsrSetPointers(c, offsets.get(), colinds.get(), values.get()));
    call(cusparseSpGEMM_copy);
    check(cudaStreamSynchronize(stream_.get()));
    if (result != nullptr) {
      result->colinds = download<std::int32_t>(colinds, nnz);
      result->values = download<double>(values, nnz);
    }
  }

 private:
  [[nodiscard]] std::shared_ptr<void> allocate(std::size_t bytes) const {
    void* memory = nullptr;
    check(cudaMallocAsync(&memory, bytes + 1, stream_.get()));
    return {memory, [on = stream_](void* freed) { cudaFreeAsync(freed, on.get()); }};
  }

  template <class T>
  [[nodiscard]] static std::vector<T> download(const std::shared_ptr<void>& memory,
                                               std::size_t count) {
    std::vector<T> host(count);
    check(cudaMemcpy(host.data(), memory.get(), count * sizeof(T), cudaMemcpyDefault));
    return host;
  }

  owned<cudaStream_t> stream_ = make_stream();
  whole_gpu_csr<double> csr_;
  owned<cusparseSpMatDescr_t> a_;
};

/// The same columns, and values that differ by rounding beside the largest of their row.
bool agree(const host_csr<double>& ours, const host_csr<double>& theirs) {
  bool same = ours.colinds == theirs.colinds;
  for (std::size_t row = 0; same && row < ours.rows; ++row) {
    double largest = 0;
    double difference = 0;
    for (auto k = static_cast<std::size_t>(ours.offsets[row]);
         std::cmp_less(k, ours.offsets[row + 1]); ++k) {
      largest = std::max(largest, std::abs(theirs.values[k]));
      difference += std::abs(ours.values[k] - theirs.values[k]);
    }
    same = difference <= 1e-10 * largest;
  }
  return same;
}

struct baseline_time {
  int algorithm = 0;
  double microseconds = std::numeric_limits<double>::infinity();
};

/// Checks each algorithm's product against ours before it times it.
baseline_time time_cusparse(const std::string& name, const host_csr<double>& A,
                            const host_csr<double>& ours) {
  const whole_gpu_square baseline(A);
  baseline_time best;
  for (int number = 0; const cusparseSpGEMMAlg_t algorithm :
                       {CUSPARSE_SPGEMM_ALG1, CUSPARSE_SPGEMM_ALG2, CUSPARSE_SPGEMM_ALG3}) {
    ++number;
    host_csr<double> theirs;
    try {
      baseline.multiply(algorithm, &theirs);
    } catch (const std::runtime_error& failure) {
      std::cerr << name << ", ALG" << number << ": " << failure.what() << '\n';
      static_cast<void>(cudaGetLastError());
      continue;
    }
    if (!agree(ours, theirs)) {
      throw std::runtime_error("the two products of " + name + " differ");
    }
    const double time = call_microseconds([&] { baseline.multiply(algorithm); }, 3);
    best = time < best.microseconds ? baseline_time{number, time} : best;
  }
  if (best.algorithm == 0) {
    throw std::runtime_error("cuSPARSE cannot square " + name);
  }
  return best;
}

bool run_spgemm(const std::vector<std::string>& names) {
  const place_group group = place_group::by_devices({0});
  std::cout << setting_of(group) << ". FP64; times in microseconds.\n"
            << std::fixed
            << "\n| matrix | nonzeros of A A | algorithm | cuSPARSE | spgemm | refresh | speedup | "
               "refresh over spgemm |\n"
               "|---|--:|--:|--:|--:|--:|--:|--:|\n";
  std::vector<double> products;
  std::vector<double> refreshes;
  for (const std::string& name : names) {
    const host_csr<double> host =
        name.starts_with("gen:") ? generate_matrix<double>(name) : read_matrix_market<double>(name);
    const sharded_csr<double> A(group, host);
    sharded_csr<double> C = spgemm(group, A, A);
    refresh_spgemm(group, A, A, C);
    const auto [algorithm, theirs] = time_cusparse(name, host, C.to_host());
    const double own = call_microseconds([&] { static_cast<void>(spgemm(group, A, A)); }, 5);
    const double again = call_microseconds([&] { refresh_spgemm(group, A, A, C); }, 5);
    products.push_back(theirs / own);
    refreshes.push_back(own / again);
    std::cout << std::setprecision(0) << "| " << name << " | " << C.nnz() << " | " << algorithm
              << " | " << theirs << " | " << own << " | " << again << " | " << std::setprecision(2)
              << products.back() << " | " << refreshes.back() << " |\n"
              << std::flush;
  }
  std::cout << '\n';
  const std::array met{meets("spgemm", products, 1.5), meets("refresh", refreshes, 2)};
  return std::ranges::count(met, false) == 0;
}

}  // namespace
}  // namespace sharded::bench

int main(int argc, char** argv) try {
  std::vector<std::string> names(argv + 1, argv + argc);
  if (names.empty()) {
    names = {"gen:poisson5:1000", "gen:poisson7:100", "gen:poisson27:100"};
  }
  return sharded::bench::run_spgemm(names) ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "bench_spgemm: " << failure.what() << '\n';
  return 1;
}
