#include "caller.hpp"

#include <stdexcept>
#include <string_view>

namespace caller {

static_assert(std::derived_from<error, std::runtime_error>);
static_assert(std::derived_from<capture_error, error>);
static_assert(std::derived_from<sim::hazard_error, error>);

void errors() {
  using enum error_code;
  gives<error_code>(invalid_argument, too_large, out_of_memory, no_device, unsupported,
                    no_device_code, bad_input, write_failed, backend_failure, hazard,
                    error_code::capture);
  gives<error_code>(error(bad_input, "message").code());
  gives<std::string_view>(to_string(bad_input));
}

void capture_errors() {
  using enum capture_error_kind;
  gives<capture_error_kind>(refused, stale, not_rearmed, wrong_state, not_of_graph, forbidden_call,
                            invalidated, merged, unmatched, unjoined, isolation, captured_event,
                            wrong_thread);
  gives<capture_error_kind>(capture_error(stale, "message").kind());
  gives<std::string_view>(to_string(stale));
}

void hazards() {
  using enum sim::hazard_kind;
  gives<sim::hazard_kind>(read_after_write, write_after_read, write_after_write,
                          use_before_allocation, free_during_use, use_after_free, double_free,
                          invalid_free, out_of_bounds, unknown_memory, uninitialized_read,
                          stale_replica, undeclared_write);
  gives<sim::hazard_kind>(sim::hazard_error(double_free, "report").kind());
  gives<std::string_view>(sim::to_string(double_free));
}

}  // namespace caller
