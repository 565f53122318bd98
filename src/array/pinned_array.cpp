#include <sharded/array/pinned_array.hpp>
#include <sharded/detail/core/checks.hpp>

#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"

#include <exception>
#include <memory>
#include <utility>

namespace sharded::detail {

struct raw_pinned::memory {
  std::shared_ptr<group_state> group;
  std::unique_ptr<host_block> block;
  std::unique_ptr<handle> adoption;  ///< Null unless the backend checks.

  /// Unpinning waits for the device, so the tracker keeps the memory while there is a capture.
  static void dispose(const memory* dropped) noexcept {
    std::unique_ptr<const memory> owned(dropped);
    const std::shared_ptr<group_state> group = owned->group;
    if (owned->adoption && std::uncaught_exceptions() != 0) {
      return;  // A wait would finish copies into buffers that the exception has destroyed.
    }
    group->defer(quietly([&] {
      const auto lock = group->lock();
      group->captures().release([held = std::shared_ptr(std::move(owned))](release_time /*time*/) {
        held->group->sync();
      });
    }));
  }
};

raw_pinned::raw_pinned(const place_group& group, std::size_t count, element_type type,
                       const origin& from) {
  group_state& state = internals::state(group);
  const eager_scope scope(state, from.label);
  const std::size_t bytes = checked_bytes(from.label, count, type.size);
  if (bytes == 0) {
    return;
  }
  auto made = std::make_unique<memory>();
  made->group = state.shared_from_this();
  made->block = state.backend().allocate_on_host(bytes, from);
  bytes_ = {made->block->data(), bytes};
  if (checking_backend* const checker = state.backend().checker()) {
    made->adoption = checker->adopt(bytes_, from);
  }
  memory_.reset(made.release(), memory::dispose);
}

raw_pinned raw_pinned::slice(std::size_t begin, std::size_t end, std::size_t width) const {
  if (const std::size_t size = bytes().size() / width; begin > end || end > size) {
    refuse("slice", "[", begin, ", ", end, ") is not a range within ", size, " elements");
  }
  raw_pinned part = *this;
  part.bytes_ = bytes().subspan(begin * width, (end - begin) * width);
  return part;
}

void raw_pinned::declare(std::span<const std::byte> part, access_mode mode,
                         const origin& from) const {
  if (memory_ && memory_->adoption && !part.empty()) {
    memory_->group->backend().checker()->host_access(part, mode, from);
  }
}

void refuse_index(std::size_t index, std::size_t size) {
  refuse("pinned_array::operator[]", "the index is ", index, " and the array has ", size,
         " elements");
}

}  // namespace sharded::detail
