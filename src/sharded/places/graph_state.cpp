#include <sharded/places/graph_state.hpp>
#include <sharded/places/quietly.hpp>
#include <sharded/places/sequencer.hpp>

#include <algorithm>
#include <utility>

namespace sharded::detail {

graph_state::graph_state(std::shared_ptr<group_state> group, graph_footprint footprint,
                         std::unique_ptr<graph_handle> nodes) noexcept
    : group_(std::move(group)), footprint_(std::move(footprint)), nodes_(std::move(nodes)) {}

const memory_owner* graph_state::changed() const noexcept {
  for (const recorded_use& use : footprint_.uses) {
    if (use.owner->revision() != use.revision) {
      return use.owner.get();
    }
  }
  return nullptr;
}

bool graph_state::assigned_over() const noexcept {
  return std::ranges::any_of(footprint_.containers, [](const assignment_watch& container) {
    return container.assigned() != ending::destroyed;
  });
}

void graph_state::launch(const std::shared_ptr<lane>& on, const origin& from) {
  if (const memory_owner* const moved = changed()) {
    fail_capture(capture_error_kind::stale, from.label, "the graph was recorded before a call of ",
                 moved->invalidated_by(), " on one of its containers; capture it again");
  }
  if (assigned_over()) {
    fail_capture(capture_error_kind::stale, from.label,
                 "the graph was recorded before an assignment to one of its containers; capture it "
                 "again, or copy into the container instead");
  }
  call_lanes touched{.used = {on}, .can_capture = capturable::no};
  lane_list members;
  const auto lock = group_->lock();
  for (const std::weak_ptr<lane>& recorded : footprint_.lanes) {
    if (std::shared_ptr<lane> member = recorded.lock(); member && member != on) {
      if (member->exposed()) {
        touched.used.push_back(member);
      }
      members.push_back(std::move(member));
    }
  }
  const sequencer order(*group_, from.label, touched);
  // The lanes order the caller's own launches, which no container knows of.
  for (const std::shared_ptr<lane>& member : members) {
    member->pass_on_debt(*on);
    on->follow(member, member->exposed() ? member->tick() : member->last_call());
  }
  for (const recorded_use& use : footprint_.uses) {
    use.memory->eager_history().order(*on, use.mode);
  }

  // The simulator may have enqueued some nodes when it throws, and later calls must follow them.
  const std::exception_ptr failure =
      quietly([&] { group_->engine().launch(on->handle(), *nodes_, from); });
  const std::uint64_t tick = on->tick();
  for (const recorded_use& use : footprint_.uses) {
    if (use.mode != access_mode::read) {
      use.memory->eager_history().forget_uses();
    }
    use.memory->eager_history().note(on, tick, use.mode);
  }
  on->seal();
  for (const std::shared_ptr<lane>& member : members) {
    member->owe(on, tick);
    if (member->exposed()) {
      member->catch_up();
    }
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace sharded::detail
