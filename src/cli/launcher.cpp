#include "launcher.hpp"

#include "settings.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <initializer_list>

namespace sharded::cli {

launch how_launched() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const std::string_view size = environment(variable); !size.empty()) {
      return size == "1" ? launch::alone : launch::several;
    }
  }
  for (const char* variable : {"PMIX_RANK", "PMI_RANK"}) {
    if (const std::string_view rank = environment(variable); !rank.empty()) {
      return rank == "0" ? launch::unknown : launch::several;
    }
  }
  return launch::direct;
}

std::string launcher_stream(int descriptor) {
  return fmt::format("/proc/{}/fd/{}", getppid(), descriptor);
}

}  // namespace sharded::cli
