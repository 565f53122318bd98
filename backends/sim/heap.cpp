#include "sim/heap.hpp"

#include <sharded/detail/core/checks.hpp>

#include "sim/poison.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iterator>

namespace sharded::detail::simulated {
namespace {

void poison(std::byte* first, std::size_t bytes) noexcept {
  // All ones is a NaN as a float and as a double, at any alignment.
  constexpr int all_ones = 0xff;
  const std::size_t head = std::min(bytes, poisoned_buffer::max_poisoned / 2);
  const std::size_t tail = std::min(bytes - head, poisoned_buffer::max_poisoned / 2);
  std::memset(first, all_ones, head);
  std::memset(first + (bytes - tail), all_ones, tail);
}

std::size_t host_page_bytes() noexcept {
  return static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

void drop_pages(void* first, std::size_t bytes) noexcept {
  const std::size_t page = host_page_bytes();
  if (std::align(page, page, first, bytes) != nullptr) {
    madvise(first, bytes / page * page, MADV_DONTNEED);
  }
}

}  // namespace

// Aligned `new` would round the size up, and so hide a small overrun from a memory checker.
poisoned_buffer::poisoned_buffer(std::size_t bytes, std::size_t alignment) noexcept : size_(bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignment, sizeof(void*)), bytes) == 0) {
    data_.reset(static_cast<std::byte*>(memory));
    poison(data(), size_);
  }
}

void poisoned_buffer::retire() noexcept {
  if (size_ > max_poisoned) {
    drop_pages(data(), size_);
  }
  poison(data(), size_);
  forbid_access({data(), size_});
  is_retired_ = true;
}

void poisoned_buffer::renew() noexcept {
  allow_access({data(), size_});
  is_retired_ = false;
}

void poisoned_buffer::release::operator()(std::byte* memory) const noexcept {
  std::free(memory);
}

namespace {

constexpr std::size_t max_quarantined_blocks = 2048;
constexpr std::size_t max_quarantined_bytes = 2 * poisoned_buffer::max_poisoned;

std::size_t resident_when_freed(const block& freed) noexcept {
  return std::min(freed.memory.size(), poisoned_buffer::max_poisoned);
}

std::size_t host_memory_bytes() noexcept {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * host_page_bytes();
}

}  // namespace

void block::mark_freed(const step_ptr& by) {
  freed = by;
  accesses = {};
  written = written_bytes({});
}

heap::heap(const sim::options& options)
    : capacities_(options.capacities),
      used_(options.devices * options.domains),
      host_bytes_free_(host_memory_bytes()) {}

block* heap::allocate(std::size_t bytes, std::size_t alignment,
                      std::span<const granule_run> charges, const step_ptr& by) {
  check_capacity(charges, *by);
  // The host would promise more than it has, and kill the process when that is used.
  if (bytes > host_bytes_free_ || alignment > host_bytes_free_ - bytes) {
    return nullptr;
  }
  poisoned_buffer memory(bytes, alignment);
  if (memory.data() == nullptr) {
    return nullptr;
  }
  const address first = address_of(memory.data());
  block made{.memory = std::move(memory),
             .charges = {charges.begin(), charges.end()},
             .allocated = by,
             .written = written_bytes({.begin = first, .end = first + bytes})};
  block& kept = blocks_.emplace(first, std::move(made)).first->second;
  account_for(kept);
  return &kept;
}

void heap::account_for(const block& made) noexcept {
  host_bytes_free_ -= std::min(host_bytes_free_, made.memory.size());
  for (const granule_run& run : made.charges) {
    used_[run.place] += run.bytes;
  }
}

void heap::revive(block& freed, const step_ptr& by) {
  check_capacity(freed.charges, *by);
  freed.written = written_bytes(freed.bytes());
  freed.allocated = by;
  freed.freed = nullptr;
  account_for(freed);
}

void heap::orphan(block& of_graph) {
  of_graph.made_by = block_origin::destroyed_graph;
  if (of_graph.freed) {
    quarantine(of_graph);
  }
}

void heap::quarantine(const block& freed) {
  quarantine_.push_back(&freed);
  quarantined_bytes_ += resident_when_freed(freed);
}

void heap::check_capacity(std::span<const granule_run> charges, const step& by) const {
  if (capacities_.empty()) {
    return;
  }
  std::map<std::size_t, std::size_t> wanted;
  for (const granule_run& charge : charges) {
    wanted[charge.place] += charge.bytes;
  }
  for (const auto& [place, bytes] : wanted) {
    if (bytes > capacities_[place] - used_[place]) {
      fail(error_code::out_of_memory, by.label, "place ", place, " has no room for ", bytes,
           " bytes, with ", used_[place], " of its ", capacities_[place],
           " in use; free some, or raise sim::options::capacities");
    }
  }
}

void heap::release(const block& freed) {
  if (freed.made_by != block_origin::live_graph) {
    quarantine(freed);
  }
  host_bytes_free_ += freed.memory.size();
  for (const granule_run& charge : freed.charges) {
    used_[charge.place] -= charge.bytes;
  }
}

bool heap::quarantine_is_full() const noexcept {
  return quarantine_.size() > max_quarantined_blocks || quarantined_bytes_ >= max_quarantined_bytes;
}

void heap::halve_quarantine() noexcept {
  shrink_quarantine(max_quarantined_blocks / 2, max_quarantined_bytes / 2);
}

void heap::empty_quarantine() noexcept {
  shrink_quarantine(0, 0);
}

void heap::shrink_quarantine(std::size_t blocks, std::size_t bytes) noexcept {
  while (quarantine_.size() > blocks || quarantined_bytes_ > bytes) {
    const block& oldest = *quarantine_.front();
    quarantine_.pop_front();
    quarantined_bytes_ -= resident_when_freed(oldest);
    blocks_.erase(oldest.bytes().begin);
  }
}

block* heap::find(address byte) noexcept {
  const auto next = blocks_.upper_bound(byte);
  block* const before = next == blocks_.begin() ? nullptr : &std::prev(next)->second;
  return before != nullptr && byte < before->bytes().end ? before : nullptr;
}

const block* heap::find_start(interval bytes) const noexcept {
  const auto next = blocks_.lower_bound(bytes.begin);
  return next != blocks_.end() && next->first < bytes.end ? &next->second : nullptr;
}

std::vector<const block*> heap::live_blocks(point_of_view view) const {
  std::vector<const block*> live;
  for (const auto& [first, candidate] : blocks_) {
    if (view == point_of_view::program ? !candidate.freed : !candidate.memory.is_retired()) {
      live.push_back(&candidate);
    }
  }
  std::ranges::sort(live, {}, [](const block* each) { return each->allocated->serial; });
  return live;
}

}  // namespace sharded::detail::simulated
