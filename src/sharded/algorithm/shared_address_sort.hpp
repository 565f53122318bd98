#pragma once

#include <sharded/algorithm/pieces.hpp>
#include <sharded/kernels/sort.hpp>

#include <span>

namespace sharded::detail {

/// Sorts pieces whose parts are keys and, if there is one, a payload. Every place reads the memory
/// of the others. Only the last batch writes the pieces, and the call waits for it.
void shared_address_sort(std::span<const piece> pieces, element_type key_type,
                         const sort_kernels& kernels, const origin& from);

/// Sets each element of `out` to the one at its position in the array that `table` describes.
/// Precompiled.
[[nodiscard]] task_entries make_gather_entries(void* out, const std::uint64_t* positions,
                                               std::size_t count, std::span<const run_entry> table,
                                               element_type type);

}  // namespace sharded::detail
