#include <sharded/seam/capture_error.hpp>

namespace sharded {

std::string_view to_string(capture_error_kind kind) noexcept {
  switch (kind) {
    case capture_error_kind::refused:
      return "refused";
    case capture_error_kind::stale:
      return "stale";
    case capture_error_kind::not_rearmed:
      return "not_rearmed";
    case capture_error_kind::wrong_state:
      return "wrong_state";
    case capture_error_kind::not_of_graph:
      return "not_of_graph";
    case capture_error_kind::forbidden_call:
      return "forbidden_call";
    case capture_error_kind::invalidated:
      return "invalidated";
    case capture_error_kind::merged:
      return "merged";
    case capture_error_kind::unmatched:
      return "unmatched";
    case capture_error_kind::unjoined:
      return "unjoined";
    case capture_error_kind::isolation:
      return "isolation";
    case capture_error_kind::captured_event:
      return "captured_event";
    case capture_error_kind::wrong_thread:
      return "wrong_thread";
  }
  return "unknown";
}

}  // namespace sharded
