#include "array/buffer.hpp"

#include <sharded/detail/array/raw_array.hpp>
#include <sharded/detail/core/checks.hpp>

#include "runtime/group_state.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace sharded::detail {

temp_buffer allocate_temp(const stream& home, std::size_t count, element_type type,
                          const origin& from) {
  if (count == 0 || type.size == 0) {
    return {};
  }
  const auto array = std::make_shared<const raw_array>(raw_array::allocate(
      std::array{placed_shard{.size = count, .home = home}}, type, backing::separate, from));
  return {.memory = array->at(0).memory, .owner = array};
}

void grow(temp_buffer& buffer, const stream& home, std::size_t bytes, const origin& from) {
  const std::size_t size = buffer.memory.bytes;
  if (bytes <= size) {
    return;
  }
  // A graph from `capture` keeps the old memory itself. For the caller's graph it stays here, and
  // doubling keeps the sum of all such under the size of the last.
  const bool lent = size != 0 && buffer.memory.owner->owner().lent();
  temp_buffer larger = allocate_temp(home, lent ? std::max(bytes, 2 * size) : bytes, {}, from);
  larger.outgrown = lent ? std::make_shared<const temp_buffer>(buffer) : buffer.outgrown;
  buffer = std::move(larger);
}

void copy_now(copy_kind kind, const region& to, const region& source, const origin& from) {
  if (to.bytes != source.bytes) {
    refuse(from.label, "a copy of ", source.bytes, " bytes has a target of ", to.bytes);
  }
  if (to.bytes != 0) {
    const stream& home = (kind == copy_kind::host_to_place ? to : source).owner->home();
    batch work(internals::group(home), from);
    work.copy(home, kind, to, source);
    work.run(blocking::yes);
  }
}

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
    const std::size_t capacity = round_up(held_ ? bytes + (bytes / 8) : bytes, page);
    wait();
    held_.reset();
    auto block = internals::group(home).backend().allocate_on_host(capacity, from);
    raw_array array = raw_array::adopt(std::array{placed_shard{capacity, home}},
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
