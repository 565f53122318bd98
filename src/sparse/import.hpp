#pragma once

#include "sparse/csr_state.hpp"

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace sharded::detail {

/// The caller's matrix, in device memory.
template <std::signed_integral Offset>
struct device_csr {
  std::size_t rows;
  std::size_t cols;
  std::size_t nnz;
  const Offset* offsets;
  const std::int32_t* colinds;
  const void* values;
  element_type value_type;
};

/// The work of `sharded_csr::from_device`, for 32- and 64-bit offsets.
template <std::signed_integral Offset>
[[nodiscard]] std::unique_ptr<csr_state> import_csr(const place_group& group,
                                                    const device_csr<Offset>& source,
                                                    const any_stream& after,
                                                    const csr_options& options, const origin& from);

}  // namespace sharded::detail
