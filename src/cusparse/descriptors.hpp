#pragma once

#include "cusparse/handle.hpp"
#include "sparse/engine.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>

namespace sharded::detail::vendor {

struct algorithms {
  cusparseSpMVAlg_t spmv;
  cusparseSpMMAlg_t spmm;
};

/// What cuSPARSE is told of one shard and one shape of product, and its three calls on that.
class descriptors {
 public:
  /// alpha and beta, both on the host or both on the device.
  struct factors {
    const void* alpha;
    const void* beta;
    cusparsePointerMode_t mode;
  };

  descriptors(const shard_matrix& shard, const product_shape& shape, cudaDataType type,
              algorithms chosen, void* x, void* y);

  /// Tells cuSPARSE of the pointers that have changed.
  void bind(const void* x, void* y);

  [[nodiscard]] std::size_t workspace_bytes(cusparseHandle_t handle, const factors& with) const;
  void preprocess(cusparseHandle_t handle, const factors& with, void* workspace) const;
  void multiply(cusparseHandle_t handle, const factors& with, void* workspace) const;

 private:
  struct destroy {
    void operator()(cusparseSpMatDescr_t matrix) const noexcept { cusparseDestroySpMat(matrix); }
    void operator()(cusparseDnVecDescr_t vector) const noexcept { cusparseDestroyDnVec(vector); }
    void operator()(cusparseDnMatDescr_t matrix) const noexcept { cusparseDestroyDnMat(matrix); }
  };

  /// Described as a vector or as a matrix, by the shape.
  struct dense {
    std::unique_ptr<cusparseDnVecDescr, destroy> vector{};
    std::unique_ptr<cusparseDnMatDescr, destroy> matrix{};
    void* data = nullptr;

    void rebind(void* moved);
  };

  [[nodiscard]] dense describe(std::size_t rows, const product_shape& shape, std::size_t stride,
                               void* data) const;
  /// Sizing, preprocessing and multiplying differ only in their last argument.
  template <class ForVector, class ForMatrix, class Last>
  void call(ForVector for_vector, ForMatrix for_matrix, cusparseHandle_t handle,
            const factors& with, Last last, std::string_view step) const;

  cudaDataType type_;
  algorithms chosen_;
  std::unique_ptr<cusparseSpMatDescr, destroy> matrix_;
  dense x_;
  dense y_;
};

}  // namespace sharded::detail::vendor
