#include "algorithm/temporaries.hpp"

#include <sharded/detail/algorithm/ranks.hpp>
#include <sharded/detail/core/checks.hpp>

#include "array/buffer.hpp"
#include "runtime/group_state.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <utility>

namespace sharded::detail {

struct scratch::shelf {
  std::vector<std::vector<buffer<std::byte>>> by_place{};
  /// Too small for a later call of a graph, and still used by an earlier one.
  std::vector<buffer<std::byte>> outgrown{};
};

struct scratch::store {
  /// Of a graph that the caller owns, which holds the token.
  struct loan {
    std::weak_ptr<const void> token;
    std::shared_ptr<shelf> memory;
  };

  shelf eager;
  std::vector<loan> lent;
};

scratch::scratch(const place_group& group, const origin& from, std::span<const piece> pieces,
                 std::span<const region> results)
    : group_(&group),
      from_(from),
      store_(&group.lib_state<store>(0)),
      lock_(internals::state(group).lock()),
      shelf_(&store_->eager),
      taken_(group.size()) {
  group_state& state = internals::state(group);
  std::vector<region> used(results.begin(), results.end());
  for (const piece& range : pieces) {
    used.insert(used.end(), range.parts.begin(), range.parts.end());
  }
  check_streams(state, from.label, used);
  std::erase_if(store_->lent, [](const store::loan& made) { return made.token.expired(); });
  if (recording* const capture = state.captures().current()) {
    shelf_ = &shelf_of_capture(*capture);
  }
  shelf_->by_place.resize(group.size());
}

scratch::shelf& scratch::shelf_of_capture(recording& capture) {
  if (capture.scratch_memory().expired()) {
    const auto made = std::make_shared<shelf>();
    if (capture.owner() == capture_owner::caller) {
      const auto token = std::make_shared<const bool>();
      store_->lent.push_back({.token = token, .memory = made});
      internals::state(*group_).backend().attach(capture.anchor().handle(), token);
    } else {
      capture.keep(made);
    }
    capture.scratch_memory() = made;
  }
  return *static_cast<shelf*>(capture.scratch_memory().lock().get());
}

region scratch::take(std::size_t place, std::size_t bytes) {
  std::vector<buffer<std::byte>>& kept = shelf_->by_place[place];
  if (taken_[place] == kept.size()) {
    kept.emplace_back();
  }
  buffer<std::byte>& next = kept[taken_[place]++];
  if (next.size() < bytes && shelf_ == &store_->eager) {
    next = buffer<std::byte>(group_->stream(place), std::bit_ceil(bytes), from_);
  } else if (next.size() < bytes) {
    // Not a memory node, which would slow each launch and limit what the caller may do with a
    // graph.
    // The stream is new, so the wait for the allocation is a wait for nothing else.
    group_state& state = internals::state(*group_);
    const stream aside =
        internals::make<stream>(state.shared_from_this(),
                                state.make_state(place, "scratch", stream_state::ownership::aside));
    shelf_->outgrown.push_back(next);
    buffer<std::byte> larger(aside, std::bit_ceil(bytes), from_);
    internals::state(aside)->synchronize();
    next = std::move(larger);
  }
  return next.memory().part(0, bytes);
}

region take_elements(scratch& loan, std::size_t place, std::size_t count, element_type type) {
  constexpr std::size_t scratch_alignment = 256;
  const std::size_t bytes = count * type.size;
  const region memory =
      loan.take(place, bytes + (type.alignment > scratch_alignment ? type.alignment : 0));
  const auto address = std::bit_cast<std::uintptr_t>(memory.data);
  return memory.part(round_up(address, type.alignment) - address, bytes);
}

temporary::temporary(const stream& home, std::size_t count, element_type type, const origin& from) {
  if (count != 0 && type.size != 0) {
    array_ = raw_array::allocate(std::array{placed_shard{.size = count, .home = home}}, type,
                                 backing::separate, from);
  }
}

region temporary::memory() const noexcept {
  return array_.extents().empty() ? region() : array_.extents().front().memory;
}

workspace_task::workspace_task(const stream& on, const origin& from,
                               const std::function<task_entries(const workspace&)>& make)
    : on_(on) {
  const std::size_t needed = measure_workspace(on, from, make);
  memory_ = temporary(on, needed, element_type::of<std::byte>(), from);
  entries_ = make({.data = memory_.memory().data, .bytes = needed, .call = from.label});
}

step& workspace_task::add_to(batch& work) {
  return work.add(on_, std::move(entries_)).writes(memory_.memory());
}

}  // namespace sharded::detail
