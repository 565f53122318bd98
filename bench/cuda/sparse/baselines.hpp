#pragma once

#include "bench/cuda/sparse/contest.hpp"

#include <array>
#include <cstddef>
#include <string_view>

// cuSPARSE's side of a contest: on the whole GPU, and preprocessed. Each function checks the
// result, and gives the microseconds of one product.
namespace sharded::bench {

template <class Value>
struct named {
  std::string_view name;
  Value value;
};

inline constexpr std::array<named<cusparseSpMVAlg_t>, 2> spmv_algorithms{
    {{"ALG1", CUSPARSE_SPMV_CSR_ALG1}, {"ALG2", CUSPARSE_SPMV_CSR_ALG2}}};

struct spmm_method {
  cusparseSpMMAlg_t algorithm;
  cusparseOrder_t order;
};

inline constexpr std::array<named<spmm_method>, 6> spmm_methods{
    {{"ALG1", {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_ORDER_ROW}},
     {"ALG2", {CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_ORDER_ROW}},
     {"ALG3", {CUSPARSE_SPMM_CSR_ALG3, CUSPARSE_ORDER_ROW}},
     {"ALG1 by column", {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_ORDER_COL}},
     {"ALG2 by column", {CUSPARSE_SPMM_CSR_ALG2, CUSPARSE_ORDER_COL}},
     {"ALG3 by column", {CUSPARSE_SPMM_CSR_ALG3, CUSPARSE_ORDER_COL}}}};

template <sparse_value T>
[[nodiscard]] double time_whole_spmv(contest<T>& both, cusparseSpMVAlg_t algorithm);

[[nodiscard]] double time_whole_spmv_chained(contest<double>& both, cusparseSpMVAlg_t algorithm);

/// For launches of a graph of that many products.
[[nodiscard]] double time_whole_spmv_replayed(contest<double>& both, cusparseSpMVAlg_t algorithm,
                                              int products, effort runs);

[[nodiscard]] double time_whole_spmm(const contest<double>& both, spmm_method method,
                                     std::size_t width, effort runs);

}  // namespace sharded::bench
