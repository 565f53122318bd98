#pragma once

#include <sharded/core/host_csr.hpp>

#include "bench/support/cuda_timing.hpp"

#include <cusparse.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

// What a baseline needs to call cuSPARSE on the whole GPU, with nothing of the library in its way.
namespace sharded::bench {

inline void check(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) {
    throw std::runtime_error(std::string("cuSPARSE: ") + cusparseGetErrorString(status));
  }
}

[[nodiscard]] inline std::shared_ptr<void> device_bytes(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return {memory, cudaFree};
}

template <class T>
[[nodiscard]] std::shared_ptr<void> device_copy(const std::vector<T>& host) {
  std::shared_ptr<void> memory = device_bytes(host.size() * sizeof(T));
  check(cudaMemcpy(memory.get(), host.data(), host.size() * sizeof(T), cudaMemcpyDefault));
  // A copy from pageable memory may return before it lands.
  check(cudaDeviceSynchronize());
  return memory;
}

template <sparse_value T>
inline constexpr cudaDataType data_type = std::same_as<T, double> ? CUDA_R_64F : CUDA_R_32F;

template <sparse_value T>
class whole_gpu_csr {
 public:
  whole_gpu_csr(const host_csr<T>& A, cudaStream_t stream)
      : rows_(static_cast<std::int64_t>(A.rows)),
        cols_(static_cast<std::int64_t>(A.cols)),
        nnz_(static_cast<std::int64_t>(A.nnz())),
        offsets_(device_copy(narrow_offsets(A))),
        colinds_(device_copy(A.colinds)),
        values_(device_copy(A.values)) {
    cusparseHandle_t handle = nullptr;
    check(cusparseCreate(&handle));
    handle_ = {handle, cusparseDestroy};
    check(cusparseSetStream(handle, stream));
  }

  [[nodiscard]] std::int64_t rows() const noexcept { return rows_; }
  [[nodiscard]] std::int64_t cols() const noexcept { return cols_; }
  [[nodiscard]] cusparseHandle_t handle() const noexcept { return handle_.get(); }

  /// A new descriptor, as each holds the preprocessing of one algorithm.
  [[nodiscard]] owned<cusparseSpMatDescr_t> describe() const {
    cusparseSpMatDescr_t matrix = nullptr;
    check(cusparseCreateCsr(&matrix, rows_, cols_, nnz_, offsets_.get(), colinds_.get(),
                            values_.get(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_BASE_ZERO, data_type<T>));
    return {matrix, cusparseDestroySpMat};
  }

 private:
  static std::vector<std::int32_t> narrow_offsets(const host_csr<T>& A) {
    if (A.nnz() > max_sparse_index) {
      throw std::runtime_error("the baseline takes at most 2^31 - 1 nonzeros");
    }
    return {A.offsets.begin(), A.offsets.end()};
  }

  std::int64_t rows_;
  std::int64_t cols_;
  std::int64_t nnz_;
  std::shared_ptr<void> offsets_;
  std::shared_ptr<void> colinds_;
  std::shared_ptr<void> values_;
  owned<cusparseHandle_t> handle_;
};

}  // namespace sharded::bench
