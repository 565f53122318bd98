#include <sharded/comm/make_communicators.hpp>
#include <sharded/comm/matching.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/places/group_state.hpp>

#include <algorithm>

namespace sharded {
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
  return &ranks_->group()->engine().places()[place_index()];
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
    group_access::state(group).check_place(call, place);
  }
  if (const auto other = first_elsewhere(group, places); other != places.end()) {
    refuse(call, "place ", places.front(), " is on device ", group.place(places.front()).device,
           " and place ", *other, " on device ", group.place(*other).device,
           ", but one kernel must read the memory of every rank; use places of one device");
  }
}

std::shared_ptr<const detail::transport> detail::make_places_transport(
    const place_group& group, const std::vector<std::size_t>& places) {
  return std::make_shared<const places_transport>(group_access::state(group).shared_from_this(),
                                                  places);
}

}  // namespace sharded
