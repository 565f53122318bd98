#pragma once

#include <sharded/mpi/containers.hpp>

#include "comm/process_group.hpp"

#include <string_view>

namespace sharded::detail {

/// Throws `collective_error`, naming the rank and the position, unless the blocks of all ranks form
/// a matrix. Collective.
template <sparse_value T>
void check_blocks(const process_group& processes, const row_block<T>& rows, std::string_view call);

}  // namespace sharded::detail
