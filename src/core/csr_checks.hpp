#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace sharded::detail {

/// Throws, naming the position, unless the offsets start at zero and never decrease.
void check_offsets(std::string_view call, std::span<const std::int64_t> offsets);

/// All of `check_csr` that does not read the column indices.
void check_csr_shape(std::string_view call, std::size_t rows, std::size_t cols,
                     std::span<const std::int64_t> offsets, std::size_t colind_count,
                     std::size_t value_count);

/// Throws, naming the position, unless the arrays form a `rows` by `cols` CSR matrix.
void check_csr(std::string_view call, std::size_t rows, std::size_t cols,
               std::span<const std::int64_t> offsets, std::span<const std::int32_t> colinds,
               std::size_t value_count);

/// The same with 64-bit column indices, and so for any number of columns.
void check_csr(std::string_view call, std::size_t rows, std::size_t cols,
               std::span<const std::int64_t> offsets, std::span<const std::int64_t> colinds,
               std::size_t value_count);

}  // namespace sharded::detail
