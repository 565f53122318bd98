#include <sharded/algorithm/scratch.hpp>
#include <sharded/array/buffer.hpp>
#include <sharded/places/group_state.hpp>

#include <bit>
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
      lock_(group_access::state(group).lock()),
      shelf_(&store_->eager),
      taken_(group.size()) {
  group_state& state = group_access::state(group);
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
      group_access::state(*group_).engine().attach(capture.anchor().handle(), token);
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
    group_state& state = group_access::state(*group_);
    const stream aside = stream_access::make(
        state.shared_from_this(), state.make_lane(place, "scratch", lane::ownership::aside));
    shelf_->outgrown.push_back(next);
    buffer<std::byte> larger(aside, std::bit_ceil(bytes), from_);
    stream_access::lane(aside)->synchronize();
    next = std::move(larger);
  }
  return next.memory().part(0, bytes);
}

}  // namespace sharded::detail
