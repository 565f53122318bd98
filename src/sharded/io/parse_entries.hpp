#pragma once

#include <sharded/io/line_reader.hpp>
#include <sharded/io/market_header.hpp>
#include <sharded/io/triplets.hpp>

#include <cstddef>
#include <vector>

namespace sharded::detail {

/// Appends the entry on each of the remaining lines to `listed`, zero-based, and refuses more than
/// `most`. Those before a refusal stay. An array's entries are left at (0, 0).
template <sparse_value T>
void parse_entries(line_reader& lines, const market_header& header, std::size_t most,
                   std::vector<triplet<T>>& listed);

}  // namespace sharded::detail
