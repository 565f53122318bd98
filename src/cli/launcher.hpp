#pragma once

#include <cstdint>
#include <string>

namespace sharded::cli {

/// How this process was started, by the variables that mpirun and its like set.
enum class launch : std::uint8_t {
  direct,   ///< By no launcher.
  alone,    ///< As a launcher's only process.
  several,  ///< With others.
  unknown,  ///< By a launcher that does not say how many it started.
};

[[nodiscard]] launch how_launched();

/// A path to the launcher's own standard stream, which it relays this process's to or from. It is
/// that only where the launcher is this process's parent, as it is on the launcher's machine.
[[nodiscard]] std::string launcher_stream(int descriptor);

}  // namespace sharded::cli
