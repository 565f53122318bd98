#pragma once

#include <sharded/solve/options.hpp>

#include "request.hpp"
#include "solve.hpp"
#include "terminal.hpp"

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// What a solve does alike with one process and with several.
namespace sharded::cli {

using wall_clock = std::chrono::steady_clock;

/// They refer to `progress`.
[[nodiscard]] cg_options<double> cg_options_of(const request& wanted,
                                               const progress_line& progress);

void warn_of_asymmetry(std::string_view asymmetry, const progress_line& progress);

void warn_of_zero_rhs(const progress_line& progress);

/// The first of the rows, from 0, whose diagonal entry is zero and whose b is not; else their
/// count.
[[nodiscard]] std::size_t find_unmet_row(std::span<const double> diagonal,
                                         std::span<const double> b);

/// The greatest |x - 1|, or infinity if there is a NaN.
[[nodiscard]] double error_from_ones(std::span<const double> x);

/// Why it stopped, in words. `zero_diagonal` is from `find_zero_diagonal`. If there is none and
/// Jacobi refused, `unmet_row` finds the zero row whose b is not zero.
[[nodiscard]] std::string verdict_on(const solve_record& result,
                                     std::optional<std::size_t> zero_diagonal,
                                     const std::function<std::size_t()>& unmet_row);

/// The request without --out, if the solve failed before it had anything to write.
[[nodiscard]] request outputs_after(request wanted, const solve_result& result);

}  // namespace sharded::cli
