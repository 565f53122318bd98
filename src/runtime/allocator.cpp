#include "runtime/allocator.hpp"

#include <sharded/detail/core/checks.hpp>

#include "runtime/group_state.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

namespace sharded::detail {

allocator::allocator(backend& implementation)
    : backend_(&implementation), usage_(implementation.places().size()) {}

allocator::~allocator() {
  if (checking_backend* const checker = backend_->checker()) {
    checker->begin_teardown();
  }
  quietly([this] { drain(); });
}

template <class Attempt>
void* allocator::with_reclaim(const Attempt& attempt) {
  reclaim();
  const std::size_t before = unmapped_;
  try {
    return attempt();
  } catch (const error& failure) {
    if (failure.code() != error_code::out_of_memory) {
      throw;
    }
    drain();
    if (unmapped_ == before) {  // By this thread or another.
      throw;
    }
  }
  return attempt();
}

void* allocator::allocate(stream_state& on, std::size_t bytes, std::size_t alignment,
                          const origin& from) {
  if (bytes == 0) {
    return nullptr;
  }
  void* const memory =
      with_reclaim([&] { return backend_->allocate(on.handle(), bytes, alignment, from); });
  const std::scoped_lock lock(mutex_);
  const std::size_t place = on.place().value_or(0);
  forget_graph_memory_at(memory, bytes);
  live_[memory] = {.place = place, .bytes = bytes};
  count_allocation(place, bytes);
  return memory;
}

void* allocator::allocate_in_graph(stream_state& on, std::uint64_t capture, std::size_t bytes,
                                   std::size_t alignment, const origin& from) {
  if (bytes == 0) {
    return nullptr;
  }
  void* const memory = backend_->allocate(on.handle(), bytes, alignment, from);
  const std::scoped_lock lock(mutex_);
  // CUDA gives an address to several allocations whose lives do not overlap.
  allocation& entry = in_graphs_[static_cast<const std::byte*>(memory)];
  entry = {
      .place = on.place().value_or(0), .bytes = std::max(entry.bytes, bytes), .capture = capture};
  return memory;
}

bool allocator::is_in_graph(const void* byte) const {
  const std::scoped_lock lock(mutex_);
  const auto* const at = static_cast<const std::byte*>(byte);
  return std::any_of(in_graphs_.begin(), in_graphs_.upper_bound(at), [at](const auto& entry) {
    return std::less<>()(at, entry.first + entry.second.bytes);
  });
}

bool allocator::is_of_capture(const void* memory, std::uint64_t capture) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = in_graphs_.find(static_cast<const std::byte*>(memory));
  return entry != in_graphs_.end() && entry->second.capture == capture;
}

void allocator::forget_graph_memory_at(const void* memory, std::size_t bytes) {
  const auto* const first = static_cast<const std::byte*>(memory);
  const auto end = in_graphs_.lower_bound(first + bytes);
  for (auto entry = in_graphs_.begin(); entry != end;) {
    const bool overlaps = std::less<>()(first, entry->first + entry->second.bytes);
    entry = overlaps ? in_graphs_.erase(entry) : std::next(entry);
  }
}

std::optional<allocator::allocation> allocator::forget(void* memory) {
  const std::scoped_lock lock(mutex_);
  const auto entry = live_.extract(memory);
  if (!entry) {
    return std::nullopt;
  }
  usage_[entry.mapped().place].bytes -= entry.mapped().bytes;
  return entry.mapped();
}

void allocator::free(stream_state& on, std::size_t place, void* memory, std::size_t bytes,
                     const origin& from) {
  if (memory == nullptr) {
    return;
  }
  const std::optional<allocation> made = forget(memory);
  // The simulator is given a bad pointer too, because its report says where that was freed.
  if (!made && backend_->kind() != backend_kind::sim && !is_in_graph(memory)) {
    refuse(from.label, "the pointer ", memory,
           " is not a live allocation of this group; free what was allocated, and only once");
  }
  backend_->free(on.handle(), memory, from);
  if (made && (made->place != place || made->bytes != bytes)) {
    refuse(from.label, "it was given ", bytes, " bytes of place ", place, " for an allocation of ",
           made->bytes, " bytes of place ", made->place,
           "; give the same size to the resource that allocated it");
  }
}

mapping allocator::map(std::span<const granule_run> shards, const origin& from) {
  mapping range{.runs = round_to_granules(shards, backend_->granularity())};
  if (range.runs.empty()) {
    return range;
  }
  std::size_t bytes = 0;
  for (const granule_run& shard : shards) {
    bytes += shard.bytes;
  }
  range.data = with_reclaim([&] { return backend_->map(bytes, range.runs, from); });
  const std::scoped_lock lock(mutex_);
  forget_graph_memory_at(range.data, bytes);
  for (const granule_run& run : range.runs) {
    count_allocation(run.place, run.bytes);
  }
  return range;
}

void allocator::retire(mapping range, std::vector<std::unique_ptr<event_handle>> last_uses,
                       const origin& from) {
  if (checking_backend* const checker = backend_->checker()) {
    checker->retire(range.data, last_uses, from);
  }
  {
    const std::scoped_lock lock(mutex_);
    retired_.push_back({.range = std::move(range), .last_uses = std::move(last_uses), .by = from});
  }
  reclaim();
}

void allocator::reclaim() {
  const std::scoped_lock lock(mutex_);
  for (auto entry = retired_.begin(); entry != retired_.end();) {
    if (std::ranges::all_of(entry->last_uses,
                            [this](const auto& use) { return backend_->finished(*use); })) {
      unmap(*entry);
      entry = retired_.erase(entry);
    } else {
      ++entry;
    }
  }
}

void allocator::drain() {
  const std::scoped_lock lock(mutex_);
  for (; !retired_.empty(); retired_.pop_back()) {
    for (const auto& use : retired_.back().last_uses) {
      backend_->synchronize(*use);
    }
    unmap(retired_.back());
  }
}

void allocator::unmap(const retired_range& retired) noexcept {
  backend_->unmap(retired.range.data, retired.by);
  ++unmapped_;
  for (const granule_run& run : retired.range.runs) {
    usage_[run.place].bytes -= run.bytes;
  }
}

memory_usage allocator::usage(std::size_t place) const {
  const std::scoped_lock lock(mutex_);
  return usage_[place];
}

std::size_t allocator::peak_bytes(std::size_t place) const {
  const std::scoped_lock lock(mutex_);
  return peaks_[place];
}

void allocator::count_allocation(std::size_t place, std::size_t bytes) noexcept {
  usage_[place].bytes += bytes;
  ++usage_[place].allocations;
  peaks_[place] = std::max(peaks_[place], usage_[place].bytes);
}

}  // namespace sharded::detail
