#pragma once

#include <sharded/detail/algorithm/pieces.hpp>
#include <sharded/detail/array/raw_array.hpp>
#include <sharded/detail/runtime/batch.hpp>
#include <sharded/detail/runtime/segment.hpp>
#include <sharded/detail/runtime/task.hpp>
#include <sharded/places/place_group.hpp>

#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"

#include <concepts>
#include <cstddef>
#include <list>
#include <mutex>
#include <span>
#include <vector>

// Pooled temporary memory: the group keeps it, so that a call in a loop allocates nothing after the
// first time. What is large or seldom needed is a stream-ordered `temp_buffer` instead.
namespace sharded::detail {

class recording;

/// One call's share of the pool of small buffers on the places.
///
/// The next call gets the same buffers, and the tasks' declarations order the two. So that another
/// thread's call cannot come between this one's stages, it holds the group's lock: enqueue all the
/// stages, and let it end before waiting. One call uses one scratch at a time.
///
/// A graph gets buffers of its own, which last as long as it does.
class scratch {
 public:
  /// The pieces and the results are all that the call uses, and tell whether it is being captured.
  scratch(const place_group& group, const origin& from, std::span<const piece> pieces,
          std::span<const region> results = {});

  /// Memory of the place with no particular contents, aligned to 256 bytes, and apart from all else
  /// that this scratch has given out.
  [[nodiscard]] region take(std::size_t place, std::size_t bytes);
  /// The same for `count` elements, whatever their alignment.
  [[nodiscard]] region take(std::size_t place, std::size_t count, element_type type);

 private:
  struct pool;
  struct store;

  [[nodiscard]] pool& pool_of_capture(recording& capture);

  const place_group* group_;
  origin from_;
  store* store_;
  std::unique_lock<group_mutex> lock_;
  pool* pool_;
  std::vector<std::size_t> taken_;
};

/// A pooled item that is one call's own for as long as it waits, such as pinned memory for a
/// result. A `scratch` would hold the group's lock through that wait.
template <std::default_initializable Item>
class pooled {
 public:
  explicit pooled(const place_group& group)
      : group_(&internals::state(group)), idle_(&group.lib_state<store>(0).idle) {
    const auto lock = group_->lock();
    if (idle_->empty()) {
      idle_->emplace_back();
    }
    held_.splice(held_.begin(), *idle_, idle_->begin());
  }
  pooled(const pooled&) = delete;
  pooled& operator=(const pooled&) = delete;
  ~pooled() {
    const auto lock = group_->lock();
    idle_->splice(idle_->begin(), held_);
  }

  [[nodiscard]] Item& operator*() noexcept { return held_.front(); }
  [[nodiscard]] Item* operator->() noexcept { return &held_.front(); }

 private:
  struct store {
    std::list<Item> idle;
  };

  group_state* group_;
  std::list<Item>* idle_;
  std::list<Item> held_;
};

}  // namespace sharded::detail
