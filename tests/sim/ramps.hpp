#pragma once

// Arrays of consecutive numbers, for tests that put an operation through the fault harness.

#include <sharded/sharded.hpp>

#include <array>
#include <numeric>
#include <vector>

namespace sharded::test {

using real_array = sharded_array<double>;
using real_list = std::vector<double>;
using size_list = std::vector<std::size_t>;

inline constexpr std::size_t length = 30;
inline constexpr std::array backings{backing::separate, backing::contiguous};

inline real_list ramp(double first = 1) {
  real_list all(length);
  std::iota(all.begin(), all.end(), first);
  return all;
}

inline real_array allocate(const place_group& group, const shard_layout& layout, backing kind,
                           std::size_t color) {
  return kind == backing::separate
             ? real_array::allocate(group, layout, {.color = color})
             : real_array::allocate_contiguous(group, layout, {.color = color});
}

inline void enqueue_ramp(const stream& on, double* data, std::size_t count, double first) {
  launch(
      on, "ramp", count, [=](std::size_t i) { data[i] = first + static_cast<double>(i); },
      writes(data, count));
}

// A ramp that is still being written, so that whatever uses it from another stream must wait.
inline real_array pending_ramp(const place_group& group, const shard_layout& layout, backing kind,
                               std::size_t color, double first = 1) {
  real_array staged = allocate(group, layout, backing::separate, color);
  for (std::size_t i = 0; i < staged.shard_count(); ++i) {
    const array_shard<double> shard = staged.shard(i);
    enqueue_ramp(shard.stream, shard.data, shard.size,
                 first + static_cast<double>(shard.global_offset));
  }
  real_array result = allocate(group, layout, kind, color);
  copy_between(staged, result, blocking::no);
  return result;
}

}  // namespace sharded::test
