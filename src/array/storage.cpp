#include "array/storage.hpp"

#include "runtime/group_state.hpp"
#include "runtime/sequencer.hpp"

#include <thread>
#include <utility>

namespace sharded::detail {

storage::storage(std::span<const placed_shard> shards, const origin& made) : made_(made) {
  segments_.reserve(shards.size());
  regions_.reserve(shards.size());
  for (const placed_shard& shard : shards) {
    regions_.push_back({.owner = &segments_.emplace_back(shard.home, *this)});
  }
}

std::shared_ptr<storage> storage::make(std::span<const placed_shard> shards, const origin& made) {
  return {new storage(shards, made), dispose};
}

void storage::dispose(storage* dropped) noexcept {
  std::unique_ptr<storage> owned(dropped);
  const std::shared_ptr<group_state> group = owned->group().weak_from_this().lock();
  group->defer(quietly([&] {
    const std::shared_ptr<storage> held = std::move(owned);
    const auto lock = group->lock();
    group->captures().release([held](release_time time) { held->release(time); });
  }));
}

stream_list storage::homes() const {
  stream_list streams;
  streams.reserve(segments_.size());
  for (const segment& part : segments_) {
    streams.push_back(part.home_state());
  }
  return streams;
}

group_state& storage::group() const noexcept {
  return internals::group(segments_.front().home());
}

void storage::allocate(std::span<const std::size_t> bytes, std::size_t alignment) {
  for (std::size_t i = 0; i < segments_.size(); ++i) {
    regions_[i].data = static_cast<std::byte*>(
        group().memory().allocate(*segments_[i].home_state(), bytes[i], alignment, made_));
    regions_[i].bytes = bytes[i];
    // The memory exists only in its home stream's order.
    const auto lock = group().lock();
    segments_[i].eager_history().claim(segments_[i].home_state());
  }
}

void storage::map(std::span<const std::size_t> bytes) {
  std::vector<granule_run> shards;
  shards.reserve(bytes.size());
  for (std::size_t i = 0; i < segments_.size(); ++i) {
    shards.push_back({.place = segments_[i].home().place(), .bytes = bytes[i]});
  }
  auto* next = static_cast<std::byte*>(mapping_.emplace(group().memory().map(shards, made_)).data);
  for (std::size_t i = 0; i < segments_.size(); ++i) {
    regions_[i].data = next;
    regions_[i].bytes = bytes[i];
    next += bytes[i];
  }
}

void storage::adopt(std::span<const region> memory) {
  adopted_ = true;
  for (std::size_t i = 0; i < segments_.size(); ++i) {
    if (memory[i].bytes != 0 && !group().memory().is_in_graph(memory[i].data)) {
      const std::span<const std::byte> bytes(memory[i].data, memory[i].bytes);
      group().backend().check_reach(bytes, {}, made_);
      if (checking_backend* const checker = group().backend().checker()) {
        adoptions_.push_back(checker->adopt(bytes, made_));
      }
    }
    regions_[i].data = memory[i].data;
    regions_[i].bytes = memory[i].bytes;
  }
  // Work already on the home streams may still be producing the contents, in a capture or before.
  const auto lock = group().lock();
  recording* const active = group().captures().current();
  for (segment& part : segments_) {
    const std::shared_ptr<stream_state>& home = part.home_state();
    const capture_state state = home->capture();
    if (state.idle()) {
      home->catch_up();
    }
    if (state.idle() || !home->borrowed()) {
      part.eager_history().claim(home);
    }
    if (active != nullptr && state.id == active->id() &&
        active->thread() == std::this_thread::get_id()) {
      active->uses(part, access_mode::read).claim(active->view(home));
    }
  }
}

void storage::release(release_time time) {
  // A destructor cannot know where it was called from.
  constexpr origin destruction{.label = "container destruction"};
  const stream_list streams = streams_for_release(group(), homes(), time);
  for (std::size_t i = 0; i < streams.size(); ++i) {
    segments_[i].eager_history().order(streams[i], access_mode::write);
  }
  if (mapping_ && mapping_->data != nullptr) {
    std::vector<std::unique_ptr<event_handle>> last_uses;
    for (const std::shared_ptr<stream_state>& on : streams) {
      last_uses.push_back(group().backend().make_event(on->handle(), event_timing::off));
      group().backend().record(*last_uses.back(), on->handle());
    }
    group().memory().retire(std::move(*mapping_), std::move(last_uses), destruction);
  } else if (!adopted_) {
    for (std::size_t i = 0; i < streams.size(); ++i) {
      group().memory().free(*streams[i], segments_[i].home().place(), regions_[i].data,
                            regions_[i].bytes, destruction);
    }
  }
}

}  // namespace sharded::detail
