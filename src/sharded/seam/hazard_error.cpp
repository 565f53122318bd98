#include <sharded/seam/hazard_error.hpp>

namespace sharded::sim {

std::string_view to_string(hazard_kind kind) noexcept {
  switch (kind) {
    case hazard_kind::read_after_write:
      return "read after write";
    case hazard_kind::write_after_read:
      return "write after read";
    case hazard_kind::write_after_write:
      return "write after write";
    case hazard_kind::use_before_allocation:
      return "use before allocation";
    case hazard_kind::free_during_use:
      return "free during use";
    case hazard_kind::use_after_free:
      return "use after free";
    case hazard_kind::double_free:
      return "double free";
    case hazard_kind::invalid_free:
      return "invalid free";
    case hazard_kind::out_of_bounds:
      return "out of bounds";
    case hazard_kind::unknown_memory:
      return "unknown memory";
    case hazard_kind::stale_replica:
      return "stale replica";
    case hazard_kind::uninitialized_read:
      break;
  }
  return "uninitialized read";
}

}  // namespace sharded::sim
