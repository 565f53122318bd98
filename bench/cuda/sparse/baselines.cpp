#include "bench/cuda/sparse/baselines.hpp"

#include "core/element_types.hpp"

#include <cstdint>

namespace sharded::bench {
namespace {

template <sparse_value T>
double time_into_y(const contest<T>& both, const std::function<void()>& call, effort runs) {
  const std::array output{dense_block<T>{both.whole.y(), both.matrix.rows()}};
  return both.check_and_time(output, repeated(call), "cuSPARSE", runs);
}

owned<cusparseDnMatDescr_t> describe(const dense_block<double>& block) {
  const auto rows = static_cast<std::int64_t>(block.rows);
  const auto width = static_cast<std::int64_t>(block.width);
  cusparseDnMatDescr_t matrix = nullptr;
  check(cusparseCreateDnMat(&matrix, rows, width, block.order == CUSPARSE_ORDER_ROW ? width : rows,
                            block.data, CUDA_R_64F, block.order));
  return {matrix, cusparseDestroyDnMat};
}

}  // namespace

template <sparse_value T>
double time_whole_spmv(contest<T>& both, cusparseSpMVAlg_t algorithm) {
  both.whole.prepare(algorithm);
  return time_into_y(both, [&] { both.whole.multiply(); }, {});
}

SHARDED_INSTANTIATE(REAL, time_whole_spmv);

double time_whole_spmv_chained(contest<double>& both, cusparseSpMVAlg_t algorithm) {
  both.whole.prepare(algorithm);
  const std::shared_ptr<void> memory = device_bytes(both.matrix.rows() * sizeof(double));
  double* const x = both.whole.x();
  double* const y = both.whole.y();
  auto* const z = static_cast<double*>(memory.get());
  const auto multiply = [&](double* in, double* out) { both.whole.multiply(in, out); };
  const std::array output{dense_block<double>{y, both.matrix.rows()}};
  return both.check_and_time(output, chained(x, y, z, multiply), "cuSPARSE", {});
}

double time_whole_spmv_replayed(contest<double>& both, cusparseSpMVAlg_t algorithm, int products,
                                effort runs) {
  cudaStream_t stream = both.gpu->stream.get();
  const enqueuer body = repeated([&] { both.whole.multiply(); });
  both.whole.prepare(algorithm);
  body(1);  // So that its kernels are loaded outside the capture.
  const owned<cudaGraphExec_t> recorded = capture_stream(stream, [&] { body(products); });
  return time_into_y(
             both, [&] { check(cudaGraphLaunch(recorded.get(), stream)); }, runs) /
         products;
}

double time_whole_spmm(const contest<double>& both, spmm_method method, std::size_t width,
                       effort runs) {
  const std::size_t rows = both.matrix.rows();
  const std::size_t cols = both.matrix.cols();
  const std::shared_ptr<void> in_memory = device_bytes(cols * width * sizeof(double));
  const std::shared_ptr<void> out_memory = device_bytes(rows * width * sizeof(double));
  const dense_block<double> B{static_cast<double*>(in_memory.get()), cols, width, method.order};
  const dense_block<double> C{static_cast<double*>(out_memory.get()), rows, width, method.order};
  both.answer.fill(B);

  const auto matrix = both.whole.csr().describe();
  const auto in = describe(B);
  const auto out = describe(C);
  const auto call = [&](auto function, auto last) {
    const double alpha = 1;
    const double beta = 0;
    check(function(both.whole.csr().handle(), CUSPARSE_OPERATION_NON_TRANSPOSE,
                   CUSPARSE_OPERATION_NON_TRANSPOSE, &alpha, matrix.get(), in.get(), &beta,
                   out.get(), CUDA_R_64F, method.algorithm, last));
  };
  std::size_t bytes = 0;
  call(cusparseSpMM_bufferSize, &bytes);
  const std::shared_ptr<void> workspace = device_bytes(bytes + 1);
  call(cusparseSpMM_preprocess, workspace.get());
  return both.check_and_time({&C, 1}, repeated([&] { call(cusparseSpMM, workspace.get()); }),
                             "cuSPARSE", runs);
}

}  // namespace sharded::bench
