#include <sharded/core/error.hpp>

namespace sharded {

std::string_view to_string(error_code code) noexcept {
  switch (code) {
    case error_code::invalid_argument:
      return "invalid_argument";
    case error_code::too_large:
      return "too_large";
    case error_code::out_of_memory:
      return "out_of_memory";
    case error_code::no_device:
      return "no_device";
    case error_code::unsupported:
      return "unsupported";
    case error_code::no_device_code:
      return "no_device_code";
    case error_code::bad_input:
      return "bad_input";
    case error_code::write_failed:
      return "write_failed";
    case error_code::backend_failure:
      return "backend_failure";
    case error_code::hazard:
      return "hazard";
    case error_code::capture:
      return "capture";
  }
  return "unknown";
}

}  // namespace sharded
