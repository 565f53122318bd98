#pragma once

#include <sharded/detail/algorithm/pieces.hpp>
#include <sharded/detail/algorithm/run_sorter.hpp>

#include <span>

namespace sharded::detail {

/// A piece whose parts are keys and, if there is one, a payload.
[[nodiscard]] inline key_run elements_of(const piece& range) {
  return {range.size, {range.parts[0]}, {range.parts.size() > 1 ? range.parts[1] : region()}};
}

/// Sorts such pieces. Every place reads the memory of the others. Only the last batch writes the
/// pieces, and the call waits for it.
void shared_address_sort(const place_group& group, std::span<const piece> pieces,
                         const run_sorter& sorter, const origin& from);

/// Sets each element of `out` to the one at its position in the array that `table` describes.
/// Precompiled.
[[nodiscard]] task_entries make_gather_entries(void* out, const std::uint64_t* positions,
                                               std::size_t count, std::span<const run_entry> table,
                                               element_type type);

}  // namespace sharded::detail
