#pragma once

#include "mpi/direct_transport.hpp"

#include <array>
#include <cstddef>
#include <memory>

namespace sharded::detail {

/// What sharded::nccl gives sharded::mpi.
struct nccl_hooks {
  /// The same for a GPU in every process that sees it, and different for any two.
  std::array<char, 16> (*identify)(int device);
  /// Collective.
  std::shared_ptr<message_link> (*connect)(const process_group& processes, const place_group& group,
                                           const std::shared_ptr<link_health>& health);
};

}  // namespace sharded::detail

/// Its address is null in a program that does not link sharded::nccl, which has the linker keep it.
extern "C" [[gnu::weak]] const sharded::detail::nccl_hooks sharded_nccl_hooks;
