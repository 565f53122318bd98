#pragma once

// The opt-in cuSPARSE engine. Link sharded::cusparse.

#if !__has_include(<cusparse.h>)
#error "<sharded/cusparse.hpp> needs the cuSPARSE headers; build with SHARDED_ENABLE_CUSPARSE"
#endif

#include <sharded/sparse/operands.hpp>

#include <cstdint>

namespace sharded {

enum class cusparse_spmv_algorithm : std::uint8_t {
  csr_alg1,  ///< Faster, but not bitwise reproducible.
  csr_alg2,  ///< Bitwise reproducible for a given split.
};

enum class cusparse_spmm_algorithm : std::uint8_t {
  csr_alg1,  ///< Not bitwise reproducible.
  csr_alg2,  ///< Likewise. Meant for row-major operands.
  csr_alg3,  ///< Bitwise reproducible, from CUDA 13.1.
};

struct cusparse_options {
  cusparse_spmv_algorithm spmv = cusparse_spmv_algorithm::csr_alg2;
  cusparse_spmm_algorithm spmm = cusparse_spmm_algorithm::csr_alg3;
};

/// Multiplies each shard with cuSPARSE. Its last bits depend on the split. It refuses a CPU or
/// simulated group, and a matrix with the same column twice in a row.
[[nodiscard]] sparse_engine cusparse_engine(const cusparse_options& options = {}) noexcept;

}  // namespace sharded
