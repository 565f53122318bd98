#pragma once

#include <cstddef>
#include <vector>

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

}  // namespace sharded::cli
