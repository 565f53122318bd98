// The native SpMM on two green contexts, against the fastest of cuSPARSE's three algorithms in
// either layout on the whole GPU, in FP64, on the generated suite.
//
// The exit status is 1 if a native result is wrong or the target is missed.

#include <sharded/sparse/spmm.hpp>

#include "bench/support/sparse_suite.hpp"

#include <limits>

namespace sharded::bench::blocks {
namespace {

constexpr double target_mean = 2;
constexpr std::array<std::size_t, 2> widths{8, 32};
// A product takes milliseconds, so a few are enough.
constexpr int calls = 2;
constexpr std::size_t samples = 3;

/// A dense matrix on the GPU.
struct block {
  double* data;
  std::size_t rows;
  std::size_t width;
  cusparseOrder_t order;

  [[nodiscard]] __device__ double& at(std::size_t row, std::size_t column) const {
    return data[order == CUSPARSE_ORDER_ROW ? (row * width) + column : (column * rows) + row];
  }

  [[nodiscard]] owned<cusparseDnMatDescr_t> describe() const {
    const auto size = [](std::size_t count) { return static_cast<std::int64_t>(count); };
    cusparseDnMatDescr_t matrix = nullptr;
    check(cusparseCreateDnMat(&matrix, size(rows), size(width),
                              size(order == CUSPARSE_ORDER_ROW ? width : rows), data, CUDA_R_64F,
                              order));
    return {matrix, cusparseDestroyDnMat};
  }
};

// Column c of B is x times 2^c. Column c of the product is then A x times 2^c, so one product on
// the host checks every element.

__global__ void spread(const block B, const double* x) {
  const std::size_t i = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (i < B.rows * B.width) {
    B.at(i / B.width, i % B.width) = ldexp(x[i / B.width], static_cast<int>(i % B.width));
  }
}

__global__ void flag_errors(const block C, const double* y, const double* bounds, int* wrong) {
  const std::size_t i = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (i < C.rows * C.width) {
    const std::size_t row = i / C.width;
    const double found = ldexp(C.at(row, i % C.width), -static_cast<int>(i % C.width));
    const bool within = fabs(found - y[row]) <= bounds[row];
    if (!within) {
      *wrong = 1;
    }
  }
}

/// One matrix, on the whole GPU and on the places.
class contest {
 public:
  contest(const place_group& group, const problem& task)
      : group_(&group),
        name_(task.name),
        whole_(task.matrix, stream_.get()),
        matrix_(group, task.matrix),
        x_(device_copy(task.x)),
        y_(device_copy(task.expected.y())),
        bounds_(device_copy(task.expected.bounds())) {}

  /// Prints a row of the table, and returns the speedup.
  [[nodiscard]] double run(std::size_t width) const {
    std::cout << std::setprecision(0) << "| " << name_ << " | " << width;
    double best = std::numeric_limits<double>::infinity();
    const std::shared_ptr<void> in = device_bytes(matrix_.cols() * width * sizeof(double));
    const std::shared_ptr<void> out = device_bytes(matrix_.rows() * width * sizeof(double));
    for (const cusparseOrder_t order : {CUSPARSE_ORDER_ROW, CUSPARSE_ORDER_COL}) {
      const block B{static_cast<double*>(in.get()), matrix_.cols(), width, order};
      const block C{static_cast<double*>(out.get()), matrix_.rows(), width, order};
      for (const cusparseSpMMAlg_t algorithm :
           {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_SPMM_CSR_ALG3}) {
        try {
          const double time = time_baseline(B, C, algorithm);
          best = std::min(best, time);
          std::cout << " | " << time;
        } catch (const std::runtime_error& failure) {
          std::cout << " | " << failure.what();
        }
      }
    }
    if (std::isinf(best)) {
      throw std::runtime_error("no algorithm of cuSPARSE is right on " + name_);
    }
    const double native = time_native(width);
    std::cout << " | " << native << " | " << std::setprecision(2) << best / native << " |\n"
              << std::flush;
    return best / native;
  }

 private:
  [[nodiscard]] double time_baseline(const block& B, const block& C,
                                     cusparseSpMMAlg_t algorithm) const {
    const auto matrix = whole_.describe();
    const auto in = B.describe();
    const auto out = C.describe();
    const auto call = [&](auto function, auto last) {
      const double alpha = 1;
      const double beta = 0;
      check(function(whole_.handle(), CUSPARSE_OPERATION_NON_TRANSPOSE,
                     CUSPARSE_OPERATION_NON_TRANSPOSE, &alpha, matrix.get(), in.get(), &beta,
                     out.get(), CUDA_R_64F, algorithm, last));
    };
    std::size_t bytes = 0;
    call(cusparseSpMM_bufferSize, &bytes);
    const std::shared_ptr<void> workspace = device_bytes(bytes + 1);
    call(cusparseSpMM_preprocess, workspace.get());
    return check_and_time(B, C, "cuSPARSE", [&](int count) {
      for (int i = 0; i < count; ++i) {
        call(cusparseSpMM, workspace.get());
      }
    });
  }

  [[nodiscard]] double time_native(std::size_t width) const {
    auto B = sharded_array<double>::allocate_contiguous(*group_, matrix_.cols() * width);
    auto C = matrix_.make_row_partitioned(width, backing::contiguous);
    return check_and_time({B.contiguous_data(), matrix_.cols(), width, CUSPARSE_ORDER_ROW},
                          {C.contiguous_data(), matrix_.rows(), width, CUSPARSE_ORDER_ROW},
                          "the native engine", [&](int count) {
                            group_->fork_from(stream_.get());
                            for (int i = 0; i < count; ++i) {
                              spmm(*group_, matrix_, B, C, width);
                            }
                            group_->join_into(stream_.get());
                          });
  }

  [[nodiscard]] double check_and_time(const block& B, const block& C, const std::string& source,
                                      const std::function<void(int)>& enqueue) const {
    constexpr unsigned threads = 256;
    const auto blocks = [](const block& of) {
      return static_cast<unsigned>((of.rows * of.width / threads) + 1);
    };
    const auto doubles = [](const std::shared_ptr<void>& memory) {
      return static_cast<const double*>(memory.get());
    };
    const std::shared_ptr<void> flag = device_copy(std::vector{0});
    spread<<<blocks(B), threads, 0, stream_.get()>>>(B, doubles(x_));
    // A large finite number in every element, which no row may keep.
    check(cudaMemsetAsync(C.data, 0x70, C.rows * C.width * sizeof(double), stream_.get()));
    enqueue(1);
    flag_errors<<<blocks(C), threads, 0, stream_.get()>>>(C, doubles(y_), doubles(bounds_),
                                                          static_cast<int*>(flag.get()));
    check(cudaGetLastError());
    check(cudaStreamSynchronize(stream_.get()));
    int wrong = 0;
    check(cudaMemcpy(&wrong, flag.get(), sizeof(wrong), cudaMemcpyDefault));
    if (wrong != 0) {
      throw std::runtime_error(source + " is wrong on " + name_);
    }
    return median_microseconds(stream_.get(), enqueue, calls, samples);
  }

  const place_group* group_;
  std::string name_;
  owned<cudaStream_t> stream_ = make_stream();
  whole_gpu_csr whole_;
  sharded_csr<double> matrix_;
  std::shared_ptr<void> x_;
  std::shared_ptr<void> y_;
  std::shared_ptr<void> bounds_;
};

int run() {
  const place_group group = place_group::by_green_contexts(2);
  print_setting(group);
  std::cout << std::fixed
            << "\n| matrix | columns | ALG1 | ALG2 | ALG3 | ALG1, by column | ALG2, by column | "
               "ALG3, by column | native | speedup |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n";
  std::vector<double> speedups;
  for_each_problem(generated_suite(), [&](const problem& task) {
    const contest both(group, task);
    for (const std::size_t width : widths) {
      speedups.push_back(both.run(width));
    }
  });
  std::cout << '\n';
  const bool met = summarize("both widths", speedups).mean >= target_mean;
  std::cout << "- target of " << target_mean << "x: " << (met ? "met" : "MISSED") << '\n';
  return met ? 0 : 1;
}

}  // namespace
}  // namespace sharded::bench::blocks

int main() {
  try {
    return sharded::bench::blocks::run();
  } catch (const std::exception& failure) {
    std::cerr << "bench_spmm: " << failure.what() << '\n';
    return 1;
  }
}
