#pragma once

#include <sharded/places/place_group.hpp>
#include <sharded/solve/options.hpp>

#include "process_record.hpp"
#include "request.hpp"

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sharded::cli {

struct solve_record {
  std::size_t rows = 0;
  std::size_t nnz = 0;
  std::string_view engine{};
  std::vector<std::size_t> cuts{};
  bool symmetric = true;
  solve_result cg{};
  std::optional<double> error{};            ///< The greatest |x - 1|, if b is A times ones.
  std::string verdict{};                    ///< Why it stopped, in words.
  std::optional<double> seconds{};          ///< Of the solve alone, on a GPU.
  std::string digest{};                     ///< Of x.
  std::vector<process_record> processes{};  ///< Empty for one. With several, the cuts are theirs.
};

/// Loads the system, warns of what is odd about it, solves it, and writes --out and --trace.
/// Collective.
[[nodiscard]] solve_record run_solve(const request& wanted, const place_group& group);

}  // namespace sharded::cli
