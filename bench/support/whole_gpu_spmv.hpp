#pragma once

#include "bench/support/whole_gpu_csr.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

// The baseline: one cuSPARSE SpMV on the whole GPU.
namespace sharded::bench {

template <sparse_value T>
class whole_gpu_spmv {
 public:
  whole_gpu_spmv(const host_csr<T>& A, const std::vector<T>& x, cudaStream_t stream)
      : csr_(A, stream),
        rows_(A.rows),
        x_(device_copy(x)),
        y_(device_bytes(A.rows * sizeof(T))),
        x_vector_(describe(csr_.cols(), x_.get())),
        y_vector_(describe(csr_.rows(), y_.get())),
        stream_(stream) {}

  /// Preprocesses for an algorithm, and clears y.
  void prepare(cusparseSpMVAlg_t algorithm) {
    algorithm_ = algorithm;
    matrix_ = csr_.describe();
    std::size_t bytes = 0;
    call(cusparseSpMV_bufferSize, &bytes);
    workspace_ = device_bytes(bytes + 1);
    call(cusparseSpMV_preprocess, workspace_.get());
    check(cudaMemsetAsync(y_.get(), 0, rows_ * sizeof(T), stream_));
  }

  void multiply() const { call(cusparseSpMV, workspace_.get()); }

  /// The same into other memory than y.
  void multiply_into(T* out) const {
    check(cusparseDnVecSetValues(y_vector_.get(), out));
    multiply();
    check(cusparseDnVecSetValues(y_vector_.get(), y()));
  }

  /// The same from other memory than x.
  void multiply(T* in, T* out) const {
    check(cusparseDnVecSetValues(x_vector_.get(), in));
    multiply_into(out);
    check(cusparseDnVecSetValues(x_vector_.get(), x()));
  }

  /// The operands, in device memory.
  [[nodiscard]] T* x() const noexcept { return static_cast<T*>(x_.get()); }
  [[nodiscard]] T* y() const noexcept { return static_cast<T*>(y_.get()); }

  [[nodiscard]] const whole_gpu_csr<T>& csr() const noexcept { return csr_; }

 private:
  static owned<cusparseDnVecDescr_t> describe(std::int64_t size, void* data) {
    cusparseDnVecDescr_t vector = nullptr;
    check(cusparseCreateDnVec(&vector, size, data, data_type<T>));
    return {vector, cusparseDestroyDnVec};
  }

  template <class Function, class Last>
  void call(Function function, Last last) const {
    const T alpha = 1;
    const T beta = 0;
    check(function(csr_.handle(), CUSPARSE_OPERATION_NON_TRANSPOSE, &alpha, matrix_.get(),
                   x_vector_.get(), &beta, y_vector_.get(), data_type<T>, algorithm_, last));
  }

  whole_gpu_csr<T> csr_;
  std::size_t rows_;
  std::shared_ptr<void> x_;
  std::shared_ptr<void> y_;
  std::shared_ptr<void> workspace_;
  owned<cusparseDnVecDescr_t> x_vector_;
  owned<cusparseDnVecDescr_t> y_vector_;
  owned<cusparseSpMatDescr_t> matrix_;
  cudaStream_t stream_;
  cusparseSpMVAlg_t algorithm_ = CUSPARSE_SPMV_ALG_DEFAULT;
};

}  // namespace sharded::bench
