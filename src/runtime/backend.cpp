#include "runtime/backend.hpp"

#include <sharded/places/capture_error.hpp>
#include <sharded/places/simulator.hpp>

namespace sharded::detail {
namespace {

int& unrelaxed_scopes() noexcept {
  thread_local int count = 0;
  return count;
}

std::string_view explanation(capture_error_kind kind) noexcept {
  switch (kind) {
    case capture_error_kind::not_rearmed:
      return "memory that the graph allocated in its last launch is still live; free it between "
             "launches, or inside the graph";
    case capture_error_kind::wrong_state:
      return "a capture must begin on a stream that is not capturing, and end on one that is; pair "
             "each begin_capture with an end_capture";
    case capture_error_kind::not_of_graph:
      return "only memory that a graph allocated can be freed on a capturing stream; free it after "
             "the capture";
    case capture_error_kind::forbidden_call:
      return "a graph capture forbids this call, and is now invalid; make the call outside it";
    case capture_error_kind::merged:
      return "the event belongs to another capture, and both are now invalid; end one of them "
             "first";
    case capture_error_kind::unmatched:
      return "this stream did not begin the capture, which is now invalid; end it where it began";
    case capture_error_kind::unjoined:
      return "work on a forked stream was not joined back; call join_into before the end";
    case capture_error_kind::isolation:
      return "a capturing stream waited for an event from outside the capture, which is now "
             "invalid; wait before the capture begins";
    case capture_error_kind::captured_event:
      return "the event was recorded in a capture, and has no meaning outside it; record it again";
    case capture_error_kind::wrong_thread:
      return "another thread began the capture; end it there, or begin it in relaxed mode";
    default:
      return "an earlier call invalidated the capture; end it and capture again";
  }
}

}  // namespace

void fail_in_backend(capture_error_kind kind, std::string_view call) {
  fail_capture(kind, call, explanation(kind));
}

unrelaxed_scope::unrelaxed_scope() noexcept {
  ++unrelaxed_scopes();
}

unrelaxed_scope::~unrelaxed_scope() {
  --unrelaxed_scopes();
}

bool unrelaxed_scope::on_this_thread() noexcept {
  return unrelaxed_scopes() != 0;
}

}  // namespace sharded::detail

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
    case hazard_kind::undeclared_write:
      return "undeclared write";
    case hazard_kind::uninitialized_read:
      break;
  }
  return "uninitialized read";
}

}  // namespace sharded::sim
