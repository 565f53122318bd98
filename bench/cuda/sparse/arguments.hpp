#pragma once

#include "bench/sparse/measurement.hpp"

#include <filesystem>
#include <optional>
#include <set>
#include <variant>
#include <vector>

namespace sharded::bench {

struct request {
  std::vector<std::filesystem::path> files;
  std::optional<std::filesystem::path> json;
  std::set<workload> workloads;
};

/// The request, or the exit status if the help or a complaint has been printed instead.
[[nodiscard]] std::variant<request, int> read_arguments(int argc, const char* const* argv);

/// The file's name without `.mtx` or `.mtx.gz`.
[[nodiscard]] std::string matrix_name(const std::filesystem::path& file);

}  // namespace sharded::bench
