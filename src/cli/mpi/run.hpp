#pragma once

#include "../status.hpp"

#include <optional>

namespace sharded::cli {

/// The whole command as one of several processes, from MPI's start to its end. Every rank gets the
/// same status. If MPI knows of no other process, nothing is run and there is no status.
[[nodiscard]] std::optional<exit_status> run_with_others(int argc, const char* const* argv);

}  // namespace sharded::cli
