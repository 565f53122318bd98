#include "array/buffer.hpp"

#include <sharded/detail/array/raw_array.hpp>
#include <sharded/detail/core/checks.hpp>

#include "runtime/group_state.hpp"

#include <array>
#include <utility>

namespace sharded::detail {

struct host_buffer::pinned {
  raw_array array;
  std::unique_ptr<host_block> block;  ///< Last, as the array keeps its backend alive.
};

std::size_t host_buffer::size() const noexcept {
  return held_ ? held_->array.size() : 0;
}

region host_buffer::reserve(const stream& home, std::size_t bytes, const origin& from) {
  if (bytes == 0) {
    return {};
  }
  if (size() < bytes) {
    constexpr std::size_t page = 4096;
    // An eighth to spare, so that sizes which creep up seldom cost a new block.
    const std::size_t room = round_up(held_ ? bytes + (bytes / 8) : bytes, page);
    wait();
    held_.reset();
    auto block = internals::group(home).backend().allocate_on_host(room, from);
    raw_array array = raw_array::adopt(std::array{placed_shard{room, home}},
                                       std::array<void*, 1>{block->data()}, element_type(), from);
    held_.reset(std::make_unique<pinned>(pinned{std::move(array), std::move(block)}).release());
  }
  return held_->array.at(0).memory.part(0, bytes);
}

void host_buffer::wait() const {
  if (held_) {
    sync({&held_->array});
  }
}

void host_buffer::dispose(pinned* dropped) noexcept {
  std::unique_ptr<pinned> owned(dropped);
  const std::shared_ptr<group_state> group =
      internals::group(owned->array.at(0).home()).weak_from_this().lock();
  group->defer(quietly([&] {
    const auto lock = group->lock();
    // Unpinning waits for the device, so the tracker keeps the block while there is a capture.
    group->captures().release(
        [held = std::shared_ptr<pinned>(std::move(owned))](release_time /*time*/) {
          held->array.group("free").refuse_if_capturing("free", {});
        });
  }));
}

}  // namespace sharded::detail
