#include <sharded/comm/communicator_guard.hpp>
#include <sharded/comm/transport.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/places/group_state.hpp>
#include <sharded/places/quietly.hpp>

#include <exception>
#include <utility>

namespace sharded {

communicator_guard::communicator_guard(std::shared_ptr<const detail::transport> ranks)
    : ranks_(std::move(ranks)),
      calls_(ranks_->begin_group()),
      exceptions_(std::uncaught_exceptions()) {}

communicator_guard::~communicator_guard() {
  const bool unwinding = std::uncaught_exceptions() > exceptions_;
  ranks_->group()->defer(detail::quietly([&] {
    if (!unwinding) {
      close();
    } else if (calls_ && !last_call_threw_ && !calls_->callers().empty()) {
      detail::refuse("group_guard", "an exception left the guard, so the calls of ",
                     calls_->callers(), " were dropped; make them again in a new guard");
    }
  }));
}

void communicator_guard::close() {
  if (const std::unique_ptr<detail::call_group> calls = std::move(calls_)) {
    calls->enqueue();
  }
}

void communicator_guard::post(const detail::transport& ranks, std::size_t rank,
                              const detail::verb_request& request, const any_stream& on,
                              std::source_location where) {
  last_call_threw_ = true;
  if (&ranks != ranks_.get() || !calls_) {
    detail::refuse(request.name, "rank ", rank, " was given a guard that is ",
                   calls_ ? "of other communicators" : "closed", "; get one from its group_guard");
  }
  if (request.fold.make && !ranks.group()->engine().can_run({.entries = request.fold.make({})})) {
    detail::fail(error_code::no_device_code, request.name, "the operator of rank ", rank,
                 " was built by a host compiler and has no GPU code; compile ", where.file_name(),
                 " with nvcc");
  }
  const stream own = detail::stream_access::make(
      ranks.group(),
      detail::stream_access::lane_in(*ranks.group(), on, request.name, ranks.places()[rank]));
  calls_->add({request, rank, ranks.places().size(), own, where});
  last_call_threw_ = false;
}

}  // namespace sharded
