#pragma once

#include <cstdint>

namespace sharded {

/// Whether a call waits for its own work.
enum class blocking : std::uint8_t {
  no,   ///< It only enqueues.
  yes,  ///< It returns when the work has finished.
};

}  // namespace sharded
