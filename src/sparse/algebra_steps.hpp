#pragma once

#include "sparse/csr_state.hpp"

#include <cstddef>
#include <optional>

// The two halves of `spgemm`, for code that keeps a product's pattern and not its values. The rows
// of the operands ascend.
namespace sharded::detail {

/// Nothing if it would have more than `most_nonzeros`. Blocks.
[[nodiscard]] std::optional<csr_pattern> product_pattern(
    located<place_group> group, const csr_state& left, const csr_state& right,
    const csr_options& options, std::size_t most_nonzeros, const origin& from);

/// The product of two matrices of doubles, on the pattern that was found for them.
[[nodiscard]] csr_state product_on(located<place_group> group, const csr_pattern& pattern,
                                   const csr_state& left, const csr_state& right,
                                   const origin& from);

}  // namespace sharded::detail
