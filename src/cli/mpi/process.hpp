#pragma once

#include <sharded/mpi.hpp>

#include "../request.hpp"

#include <cstddef>

namespace sharded::cli {

/// What this process, one of several, works with.
struct process {
  const request& wanted;
  const place_group& group;
  mpi_communicator comm;
  std::size_t local_rank;
};

}  // namespace sharded::cli
