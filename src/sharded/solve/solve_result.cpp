#include <sharded/solve/solve_result.hpp>

namespace sharded {

std::string_view to_string(stop_reason reason) noexcept {
  switch (reason) {
    case stop_reason::converged:
      return "converged";
    case stop_reason::zero_rhs:
      return "zero_rhs";
    case stop_reason::max_iterations:
      return "max_iterations";
    case stop_reason::stagnation:
      return "stagnation";
    case stop_reason::zero_diagonal:
      return "zero_diagonal";
    case stop_reason::indefinite:
      return "indefinite";
    case stop_reason::indefinite_preconditioner:
      return "indefinite_preconditioner";
    case stop_reason::non_finite:
      return "non_finite";
  }
  return "unknown";
}

}  // namespace sharded
