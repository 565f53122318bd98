#include <sharded/array/storage.hpp>
#include <sharded/places/group_state.hpp>
#include <sharded/places/quietly.hpp>

#include <utility>

namespace sharded::detail {

storage::storage(std::span<const placed_shard> shards, const origin& made) : made_(made) {
  segments_.reserve(shards.size());
  regions_.reserve(shards.size());
  for (const placed_shard& shard : shards) {
    regions_.push_back({.owner = &segments_.emplace_back(shard.home)});
  }
}

storage::~storage() {
  group().defer(quietly([this] { release(); }));
}

group_state& storage::group() const noexcept {
  return stream_access::group(segments_.front().home());
}

void storage::allocate(std::span<const std::size_t> bytes, std::size_t alignment) {
  for (std::size_t i = 0; i < segments_.size(); ++i) {
    regions_[i].data = static_cast<std::byte*>(
        group().memory().allocate(segments_[i].home_lane(), bytes[i], alignment, made_));
    regions_[i].bytes = bytes[i];
    // The memory exists only in its home stream's order.
    const auto lock = group().lock();
    segments_[i].claim_for_home();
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
    if (memory[i].bytes != 0) {
      adoptions_.push_back(group().engine().adopt({memory[i].data, memory[i].bytes}, made_));
    }
    regions_[i].data = memory[i].data;
    regions_[i].bytes = memory[i].bytes;
    // Work already on the home stream may still be producing the contents.
    const auto lock = group().lock();
    segments_[i].claim_for_home();
  }
}

void storage::release() {
  // A destructor cannot know where it was called from.
  constexpr origin destruction{.label = "container destruction"};
  {
    const auto lock = group().lock();
    for (const segment& part : segments_) {
      part.order(part.home_lane(), access_mode::write);
    }
  }
  if (mapping_ && mapping_->data != nullptr) {
    std::vector<std::unique_ptr<event_handle>> last_uses;
    for (const segment& part : segments_) {
      stream_handle& home = part.home_lane().handle();
      last_uses.push_back(group().engine().make_event(home, event_timing::off));
      group().engine().record(*last_uses.back(), home);
    }
    group().memory().retire(std::move(*mapping_), std::move(last_uses), destruction);
  } else if (!adopted_) {
    for (const region& part : regions_) {
      group().memory().free(part.owner->home_lane(), part.owner->home().place(), part.data,
                            part.bytes, destruction);
    }
  }
}

}  // namespace sharded::detail
