#pragma once

#include <sharded/solve/cg_options.hpp>

#include "request.hpp"
#include "solve.hpp"
#include "terminal.hpp"

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

// What a solve does alike with one process and with several.
namespace sharded::cli {

using wall_clock = std::chrono::steady_clock;

/// They refer to `progress`.
[[nodiscard]] cg_options<double> cg_options_of(const request& wanted,
                                               const progress_line& progress);

void warn_of_asymmetry(std::string_view asymmetry, const progress_line& progress);

/// Why it stopped, in words. `zero_row` finds the first zero on the diagonal, counted from 0.
[[nodiscard]] std::string verdict_on(const solve_result& result,
                                     const std::function<std::size_t()>& zero_row);

}  // namespace sharded::cli
