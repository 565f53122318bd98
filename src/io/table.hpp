#pragma once

#include <sharded/core/host_csr.hpp>
#include <sharded/io/matrix_market.hpp>

#include "io/line_reader.hpp"

#include <cstdint>
#include <vector>

namespace sharded::detail {

enum class vector_count : std::uint8_t { one, any };

/// The vectors in a table of numbers that starts on the current line, as a spreadsheet, NumPy,
/// pandas or R saves one.
template <sparse_value T>
[[nodiscard]] std::vector<std::vector<T>> read_table(line_reader& lines,
                                                     const read_options& options,
                                                     vector_count wanted);

}  // namespace sharded::detail
