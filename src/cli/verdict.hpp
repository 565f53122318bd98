#pragma once

#include <sharded/solve/options.hpp>

#include "analysis.hpp"
#include "arguments.hpp"
#include "matrix_info.hpp"

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

// What ran and why it stopped, in words, with what the user can try next.
namespace sharded::cli {

[[nodiscard]] inline bool needs_symmetry(solver_method method) noexcept {
  return method == solver_method::cg || method == solver_method::minres;
}

/// Such as BiCGSTAB.
[[nodiscard]] std::string_view title_of(solver_method method) noexcept;

/// Such as "GMRES, after BiCGSTAB (stagnation)".
[[nodiscard]] std::string describe_methods(const solve_result& result);

/// The one that the last method ran with.
[[nodiscard]] preconditioner_kind preconditioner_of(const solve_result& result,
                                                    const request& wanted);

/// Why a hierarchy has no further level.
[[nodiscard]] std::string_view describe_end(coarsening_end end) noexcept;

// Why the solver made the choices of a preview, as a clause that can follow "because". These put
// its choices into words, and make none themselves.
[[nodiscard]] std::string explain_method(const solve_result& preview, const matrix_info& info);
[[nodiscard]] std::string explain_preconditioner(const solve_result& preview,
                                                 const matrix_info& info);

/// `inconsistent_row` gives a row of zeros whose b is not zero. It is asked only if there is one.
[[nodiscard]] std::string describe_ending(const solve_result& result, const request& wanted,
                                          const matrix_analysis& analysis,
                                          const std::function<std::size_t()>& inconsistent_row);

}  // namespace sharded::cli
