#include <sharded/comm/communicator.hpp>
#include <sharded/comm/transport_kind.hpp>
#include <sharded/detail/core/checks.hpp>

#include "comm/matching.hpp"
#include "comm/transport.hpp"
#include "runtime/group_state.hpp"

#include <algorithm>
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
                   calls_ ? "for other communicators" : "closed", "; get one from its group_guard");
  }
  if (request.fold.make && !ranks.group()->backend().can_run({.entries = request.fold.make({})})) {
    detail::fail(error_code::no_device_code, request.name, "the operator of rank ", rank,
                 " was built by a host compiler and has no GPU code; compile ", where.file_name(),
                 " with nvcc");
  }
  const auto own = detail::internals::make<stream>(
      ranks.group(), detail::state_in(*ranks.group(), on, request.name, ranks.places()[rank]));
  calls_->add({request, rank, ranks.places().size(), own, where});
  last_call_threw_ = false;
}

namespace {

template <class Comm>
concept has_rooted_and_copying_verbs =
    has_reduce<Comm> && has_broadcast<Comm> && has_all_gather<Comm> && has_gather<Comm> &&
    has_all_to_all<Comm> && has_all_gather_v<Comm> && has_gather_v<Comm> && has_all_to_all_v<Comm>;

static_assert(communicator<places_communicator> && communicator<basic_places_communicator>);
static_assert(has_rooted_and_copying_verbs<places_communicator>);
static_assert(has_rooted_and_copying_verbs<basic_places_communicator>);
static_assert(has_all_reduce<places_communicator> && !has_all_reduce<basic_places_communicator>);

/// Ranks that are all in this process, so that a message is a copy.
class places_transport final : public detail::transport {
 public:
  using transport::transport;

  [[nodiscard]] std::unique_ptr<detail::call_group> begin_group() const override {
    return std::make_unique<detail::call_matcher>(places().size());
  }
  [[nodiscard]] bool can_capture() const noexcept override { return true; }
};

/// The first of the places that is not on the device of the very first.
auto first_elsewhere(const place_group& group, std::span<const std::size_t> places) {
  return std::ranges::find_if(places, [&](std::size_t place) {
    return group.place(place).device != group.place(places.front()).device;
  });
}

}  // namespace

std::string_view to_string(transport_kind kind) noexcept {
  switch (kind) {
    case transport_kind::automatic:
      return "auto";
    case transport_kind::mpi:
      return "mpi";
    case transport_kind::nccl:
      return "nccl";
  }
  return "unknown";
}

int basic_places_communicator::size() const noexcept {
  return static_cast<int>(ranks_->places().size());
}

std::size_t basic_places_communicator::place_index() const noexcept {
  return ranks_->places()[rank_];
}

place_device basic_places_communicator::logical_device() const noexcept {
  return {ranks_->group(), place_index()};
}

const place* basic_places_communicator::native_handle() const noexcept {
  return &ranks_->group()->backend().places()[place_index()];
}

bool detail::on_one_device(const place_group& group, std::span<const std::size_t> places) {
  return first_elsewhere(group, places) == places.end();
}

void detail::check_rank_places(const place_group& group, std::span<const std::size_t> places,
                               std::string_view call) {
  if (places.empty()) {
    refuse(call, "the list of places is empty, and a communicator needs a rank; name a place");
  }
  for (const std::size_t place : places) {
    internals::state(group).check_place(call, place);
  }
  if (const auto other = first_elsewhere(group, places); other != places.end()) {
    refuse(call, "place ", places.front(), " is on device ", group.place(places.front()).device,
           " and place ", *other, " on device ", group.place(*other).device,
           ", but one kernel must read the memory of every rank; use places of one device");
  }
}

std::shared_ptr<const detail::transport> detail::make_places_transport(
    const place_group& group, const std::vector<std::size_t>& places) {
  return std::make_shared<const places_transport>(internals::state(group).shared_from_this(),
                                                  places);
}

}  // namespace sharded
