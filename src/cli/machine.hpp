#pragma once

#include <sharded/places/place_group.hpp>
#include <sharded/sparse/operands.hpp>

#include "arguments.hpp"

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

// What a run uses of this machine and this build: its devices, its places and its engine.
namespace sharded::cli {

/// The `count` GPUs of a process, out of the `present` ones. The processes of a machine take them
/// in turn, and go round again when all are taken.
[[nodiscard]] inline std::vector<int> devices_of_process(std::size_t local_rank, std::size_t count,
                                                         std::size_t present) {
  std::vector<int> devices(count);
  for (std::size_t i = 0; i < count; ++i) {
    devices[i] = static_cast<int>(((local_rank * count) + i) % present);
  }
  return devices;
}

/// The places that the flags, the environment and the machine ask for, in that order. Refuses
/// flags that do not apply to the backend. One of several processes keeps to the GPU that its rank
/// on its machine picks.
[[nodiscard]] place_group make_places(const request& wanted, std::optional<std::size_t> local_rank);

[[nodiscard]] sparse_engine make_engine(engine_kind kind);

/// The names of the engines in this build.
[[nodiscard]] std::vector<std::string_view> built_engines();

}  // namespace sharded::cli
