#include "algorithm/temporaries.hpp"

#include <sharded/detail/core/checks.hpp>

#include "array/buffer.hpp"
#include "runtime/group_state.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <utility>

namespace sharded::detail {

struct scratch::pool {
  std::vector<std::vector<temp_buffer>> by_place{};
};

struct scratch::store {
  /// Of a graph that the caller owns, which holds the token.
  struct lent_pool {
    std::weak_ptr<const void> token;
    std::shared_ptr<pool> memory;
  };

  pool eager;
  std::vector<lent_pool> lent;
};

scratch::scratch(const place_group& group, const origin& from, std::span<const piece> pieces,
                 std::span<const region> results)
    : group_(&group),
      from_(from),
      store_(&group.lib_state<store>(0)),
      lock_(internals::state(group).lock()),
      pool_(&store_->eager),
      taken_(group.size()) {
  group_state& state = internals::state(group);
  std::vector<region> used(results.begin(), results.end());
  for (const piece& range : pieces) {
    used.insert(used.end(), range.parts.begin(), range.parts.end());
  }
  check_streams(state, from.label, used);
  std::erase_if(store_->lent, [](const store::lent_pool& made) { return made.token.expired(); });
  if (recording* const capture = state.captures().current()) {
    pool_ = &pool_of_capture(*capture);
  }
  pool_->by_place.resize(group.size());
}

scratch::pool& scratch::pool_of_capture(recording& capture) {
  if (capture.scratch_memory().expired()) {
    const auto made = std::make_shared<pool>();
    if (capture.owner() == capture_owner::caller) {
      const auto token = std::make_shared<const bool>();
      store_->lent.push_back({.token = token, .memory = made});
      internals::state(*group_).backend().graphs().attach(capture.anchor().handle(), token);
    } else {
      capture.keep(made);
    }
    capture.scratch_memory() = made;
  }
  return *static_cast<pool*>(capture.scratch_memory().lock().get());
}

region scratch::take(std::size_t place, std::size_t bytes) {
  std::vector<temp_buffer>& kept = pool_->by_place[place];
  if (taken_[place] == kept.size()) {
    kept.emplace_back();
  }
  temp_buffer& next = kept[taken_[place]++];
  if (next.memory.bytes < bytes && pool_ == &store_->eager) {
    next = allocate_temp(group_->stream(place), std::bit_ceil(bytes), {}, from_);
  } else if (next.memory.bytes < bytes) {
    // Not a memory node, which would slow each launch and limit what the caller may do with a
    // graph. The stream is new, so the wait for the allocation is a wait for nothing else.
    group_state& state = internals::state(*group_);
    const auto aside =
        internals::make<stream>(state.shared_from_this(),
                                state.make_state(place, "scratch", stream_state::ownership::aside));
    temp_buffer larger = allocate_temp(aside, std::bit_ceil(bytes), {}, from_);
    larger.outgrown = std::make_shared<const temp_buffer>(next);  // An earlier node uses it.
    internals::state(aside)->synchronize();
    next = std::move(larger);
  }
  return next.memory.part(0, bytes);
}

region scratch::take(std::size_t place, std::size_t count, element_type type) {
  constexpr std::size_t scratch_alignment = 256;
  const std::size_t bytes = count * type.size;
  const region memory =
      take(place, bytes + (type.alignment > scratch_alignment ? type.alignment : 0));
  const auto address = std::bit_cast<std::uintptr_t>(memory.data);
  return memory.part(round_up(address, type.alignment) - address, bytes);
}

}  // namespace sharded::detail
