#pragma once

#include <cstdint>
#include <string_view>

namespace sharded {

/// How bytes pass between the places of different processes.
enum class transport_kind : std::uint8_t {
  automatic,  ///< NCCL if the program links sharded::nccl and each process has a GPU of its own.
  mpi,        ///< Through pinned host memory. Its calls block, and cannot be captured.
  nccl,       ///< From GPU to GPU. Its calls only enqueue, so a solve runs as graphs.
};

/// "auto", "mpi" or "nccl".
[[nodiscard]] std::string_view to_string(transport_kind kind) noexcept;

}  // namespace sharded
