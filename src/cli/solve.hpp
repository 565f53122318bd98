#pragma once

#include <sharded/places/place_group.hpp>
#include <sharded/solve/cg_result.hpp>

#include "process_record.hpp"
#include "request.hpp"

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sharded::cli {

struct solve_result {
  std::size_t rows = 0;
  std::size_t nnz = 0;
  std::string_view engine{};
  std::vector<std::size_t> cuts{};
  bool symmetric = true;
  cg_result cg{};
  std::string verdict{};                    ///< Why it stopped, in words.
  std::optional<double> seconds{};          ///< Of the solve alone, on a GPU.
  std::string digest{};                     ///< Of x.
  std::vector<process_record> processes{};  ///< Empty for one. With several, the cuts are theirs.
};

/// Loads the system, warns if it is not symmetric, solves it, and writes --out and --trace.
[[nodiscard]] solve_result run_solve(const request& wanted, const place_group& group);

}  // namespace sharded::cli
