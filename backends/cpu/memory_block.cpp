#include "cpu/memory_block.hpp"

#include <sharded/core/host_memory.hpp>
#include <sharded/detail/core/checks.hpp>

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>

namespace sharded::detail::cpu {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

std::atomic<std::size_t>& bytes_held() noexcept {
  static std::atomic<std::size_t> bytes = 0;
  return bytes;
}

/// Arrays that all began at a page would compete for the same sets of the caches.
std::size_t next_stagger(std::size_t alignment) noexcept {
  static std::atomic<std::size_t> blocks = 0;
  return round_up((blocks++ % 16) * (4096 + 256), alignment);
}

}  // namespace

memory_block::memory_block(std::size_t bytes, std::size_t alignment, const origin& from)
    : bytes_(bytes) {
  const auto refuse_size = [&] {
    fail(error_code::out_of_memory, from.label, "the host has no room for ", bytes,
         " bytes; CPU groups already hold ", bytes_held().load(), ", and this process may use ",
         host_memory_limit(), "; free some arrays or use a smaller problem");
  };
  alignment = std::max(alignment, cache_line);
  if (is_mapped()) {
    if (const std::size_t limit = host_memory_limit();
        std::max(bytes, alignment) > limit || bytes_held() > limit - bytes) {
      refuse_size();
    }
    const std::size_t stagger = next_stagger(alignment);
    const std::size_t used = round_up(stagger + bytes, huge_page_bytes);
    alignment = std::max(alignment, huge_page_bytes);
    reserved_ = used + alignment;
    start_ = mmap(nullptr, reserved_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start_ == MAP_FAILED) {
      refuse_size();
    }
    void* first_page = start_;
    std::size_t room = reserved_;
    std::align(alignment, used, first_page, room);
    advise_huge_pages(first_page, stagger + bytes);
    data_ = static_cast<std::byte*>(first_page) + stagger;
  } else {
    // With a spare byte no two blocks adjoin, so a product stages the same operands on every run.
    if (posix_memalign(&start_, alignment, bytes + 1) != 0) {
      refuse_size();
    }
    data_ = static_cast<std::byte*>(start_);
  }
  bytes_held() += bytes;
}

memory_block::~memory_block() {
  bytes_held() -= bytes_;
  if (is_mapped()) {
    munmap(start_, reserved_);
  } else {
    std::free(start_);  // NOLINT(*-no-malloc, *-owning-memory)
  }
}

bool memory_block::is_mapped() const noexcept {
  return bytes_ >= huge_page_bytes;
}

void memory_block::touch(const team& threads, std::span<const granule_run> runs) const {
  if (!is_mapped()) {
    return;
  }
  wave touches;
  for (std::size_t first = 0; const granule_run& run : runs) {
    const std::span<std::byte> own(data_ + first, std::min(run.bytes, bytes_ - first));
    const auto touch_share = [own](const host_launch& launch) {
      constexpr std::size_t page = 4096;
      const index_range share = launch.share(own.size(), page);
      for (std::size_t at = share.first; at < share.last; at += page) {
        own[at] = {};
      }
    };
    touches.push_back({.place = run.place, .entry = touch_share, .grid = {.bytes = own.size()}});
    first += own.size();
  }
  threads.run(touches);
}

}  // namespace sharded::detail::cpu
