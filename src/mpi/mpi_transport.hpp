#pragma once

#include <sharded/places/place_group.hpp>

#include "comm/transport.hpp"
#include "mpi/process_set.hpp"

#include <cstddef>
#include <memory>

namespace sharded::detail {

/// What a call sends is copied to pinned memory, passed by MPI, and copied or folded out of pinned
/// memory, each on the call's stream. A group of calls blocks. What it refuses before the exchange
/// sends nothing, and what it refuses after it writes nothing.
[[nodiscard]] std::shared_ptr<const transport> make_mpi_transport(
    const place_group& group, std::size_t place, std::shared_ptr<const process_set> processes);

}  // namespace sharded::detail
