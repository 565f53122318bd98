#pragma once

#include <sharded/detail/core/checks.hpp>

#include <cstddef>
#include <string>
#include <string_view>

namespace sharded::test {

/// A shell line that starts `command` as local processes. Open MPI's switches are variables, which
/// another MPI ignores and the caller may have set otherwise. A hang ends with status 124.
[[nodiscard]] inline std::string mpirun(int processes, std::string_view command) {
  std::string line;
  for (const std::string_view setting :
       {"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
        "OMPI_MCA_rmaps_base_oversubscribe=1", "OMPI_MCA_hwloc_base_binding_policy=none",
        "OMPI_MCA_mpi_yield_when_idle=1", "OMPI_MCA_odls_base_sigkill_timeout=0"}) {
    line +=
        detail::concat(": ${", setting, "}; export ", setting.substr(0, setting.find('=')), "; ");
  }
  return detail::concat(line, "timeout -k 10 120 mpirun -n ", processes, " ", command);
}

[[nodiscard]] inline std::size_t occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos;
       at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

}  // namespace sharded::test
