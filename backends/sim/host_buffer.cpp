#include "sim/host_buffer.hpp"

#include <sys/mman.h>
#include <unistd.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#endif

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace sharded::detail::simulated {
namespace {

void poison(std::byte* first, std::size_t bytes) noexcept {
  // All ones is a NaN as a float and as a double, at any alignment.
  constexpr int all_ones = 0xff;
  const std::size_t head = std::min(bytes, host_buffer::max_poisoned / 2);
  const std::size_t tail = std::min(bytes - head, host_buffer::max_poisoned / 2);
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
host_buffer::host_buffer(std::size_t bytes, std::size_t alignment) noexcept : size_(bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignment, sizeof(void*)), bytes) == 0) {
    data_.reset(static_cast<std::byte*>(memory));
    poison(data(), size_);
  }
}

void host_buffer::retire() noexcept {  // NOLINT(*-function-const): it changes the bytes.
  if (size_ > max_poisoned) {
    drop_pages(data(), size_);
  }
  poison(data(), size_);
#if defined(ASAN_POISON_MEMORY_REGION)
  ASAN_POISON_MEMORY_REGION(data(), size_);
#endif
}

void host_buffer::renew() noexcept {  // NOLINT(*-function-const, *-to-static): as `retire`.
#if defined(ASAN_UNPOISON_MEMORY_REGION)
  ASAN_UNPOISON_MEMORY_REGION(data(), size_);
#endif
}

void host_buffer::release::operator()(std::byte* memory) const noexcept {
  std::free(memory);
}

std::size_t host_memory_bytes() noexcept {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * host_page_bytes();
}

}  // namespace sharded::detail::simulated
