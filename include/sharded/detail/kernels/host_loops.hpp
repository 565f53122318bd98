#pragma once

#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/runtime/task.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <numeric>

// The loops of host entries over indices that do not depend on one another.
namespace sharded::detail::host {

/// Passes on the indices `own` in pieces, as `visit(range, descending)`.
///
/// With a seed, blocks of indices are visited with a random stride, each from a random start and in
/// a random direction. That breaks any reliance on order, and still walks memory almost
/// sequentially.
template <std::invocable<index_range, bool> Visit>
void visit_share(const host_launch& launch, index_range own, const Visit& visit) {
  std::uint64_t state = launch.index_seed;
  const auto draw = [&state](std::size_t bound) -> std::size_t {
    if (state == 0) {
      return 0;
    }
    state = (state * 6364136223846793005U) + 1442695040888963407U;
    return (state >> 24U) % bound;
  };

  if (own.size() == 0) {
    return;
  }
  const std::size_t block_size = state == 0 ? own.size() : 1024;
  const std::size_t blocks = ceil_div(own.size(), block_size);
  std::size_t stride = 1 + draw(blocks);
  while (std::gcd(stride, blocks) != 1) {
    ++stride;
  }
  std::size_t block = draw(blocks);
  for (std::size_t visited = 0; visited < blocks; ++visited) {
    const std::size_t first = own.first + (block * block_size);
    const std::size_t last = std::min(first + block_size, own.last);
    const std::size_t start = draw(last - first);
    const bool descending = draw(2) == 1;
    const std::size_t middle = descending ? last - start : first + start;
    for (const bool upper : {!descending, descending}) {
      visit(upper ? index_range{middle, last} : index_range{first, middle}, descending);
    }
    block = (block + stride) % blocks;
  }
}

/// Calls `body(i)` once for each i in this part's share of `count`.
template <class Body>
void for_each_index(const host_launch& launch, std::size_t count, const Body& body) {
  visit_share(launch, launch.share(count), [&body](index_range range, bool descending) {
    for (std::size_t step = 0; step < range.size(); ++step) {
      body(descending ? range.last - 1 - step : range.first + step);
    }
  });
}

/// Asks for `first[index]`, which need not exist.
template <class Element>
[[gnu::always_inline]] inline void prefetch(const Element* first, std::size_t index) noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(first) + (index * sizeof(Element));
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(*-int-to-ptr)
}

template <std::invocable Loop>
[[gnu::flatten]] void run_portable(const Loop& loop) {
  loop();
}

#if defined(__x86_64__)
template <std::invocable Loop>
[[gnu::flatten, gnu::target("avx2")]] void run_with_avx2(const Loop& loop) {
  loop();
}
#endif

/// Runs a copy of the loop that was compiled for these instructions. AVX2 stands in for AVX-512,
/// whose fused operations would change the results of a caller's code.
template <std::invocable Loop>
void vectorized([[maybe_unused]] instruction_set instructions, const Loop& loop) {
#if defined(__x86_64__)
  if (instructions != instruction_set::portable) {
    run_with_avx2(loop);
    return;
  }
#endif
  run_portable(loop);
}

#if defined(__NVCC__)
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1675  // nvcc does not know the pragma below, and passes it on.
#endif

/// Calls a body that is cheap to copy for each index of a range, several at a time if it can.
template <std::invocable<std::size_t> Body>
[[gnu::always_inline]] inline void independent_loop(index_range range, const Body& body) {
  // Local copies, or every store of a byte would make the loop reload them.
  const Body local = body;
  const std::size_t last = range.last;
#if !defined(__clang__)
#pragma GCC ivdep
#endif
  for (std::size_t i = range.first; i < last; ++i) {
    local(i);
  }
}

#if defined(__NVCC__)
#pragma nv_diagnostic pop
#endif

/// `independent_loop`, with these instructions.
template <std::invocable<std::size_t> Body>
void for_each_in_vectors(instruction_set instructions, index_range range, const Body& body) {
  vectorized(instructions, [range, &body] { independent_loop(range, body); });
}

/// `for_each_index` with such a body. Parts share no cache line of an aligned array.
template <std::invocable<std::size_t> Body>
void for_each_element(const host_launch& launch, std::size_t count, const Body& body) {
  visit_share(launch, launch.share(count, 64), [&](index_range range, bool descending) {
    if (!descending) {
      for_each_in_vectors(launch.instructions, range, body);
      return;
    }
    const Body local = body;
    for (std::size_t i = range.last; i != range.first; --i) {
      local(i - 1);
    }
  });
}

}  // namespace sharded::detail::host
