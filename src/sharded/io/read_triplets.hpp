#pragma once

#include <sharded/io/line_reader.hpp>
#include <sharded/io/market_header.hpp>
#include <sharded/io/matrix_market.hpp>
#include <sharded/io/thread_team.hpp>
#include <sharded/io/triplets.hpp>

#include <cstddef>

namespace sharded::detail {

inline constexpr std::size_t entries_between_reports = std::size_t{1} << 16U;

/// The rest of the file: zero-based entries, each with any mirror image. `team` parses them in
/// blocks of `block_bytes`, and grows if there are more than a few.
template <sparse_value T>
[[nodiscard]] triplets<T> read_triplets(line_reader& lines, const market_header& header,
                                        const read_options& options, thread_team& team,
                                        std::size_t block_bytes);

}  // namespace sharded::detail
