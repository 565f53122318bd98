#pragma once

#include "spec/model/selection.hpp"
#include "tests/support/data.hpp"
#include "tests/support/groups.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <vector>

// Inputs and checks for the properties of scans, selections and sorts.
namespace sharded::test {

/// A handful, one next to a multiple of a tile, or anything up to `most`.
inline std::size_t draw_length(std::size_t most) {
  switch (draw(0, 3)) {
    case 0:
      return draw(0, 20);
    case 1:
      return std::min(most, (draw(1, 3) << draw(4, 12)) + draw(0, 2) - 1);
    default:
      return draw(0, most);
  }
}

/// Random bits that are all equal, repeat often or seldom, and may be in either order already.
inline std::vector<std::uint64_t> draw_words(std::size_t count) {
  std::mt19937_64 random(draw_seed());
  std::vector<std::uint64_t> pool(std::size_t{1} << (2 * draw(0, 7)));
  std::ranges::generate(pool, std::ref(random));
  std::vector<std::uint64_t> words(count);
  std::ranges::generate(words, [&] { return pool[random() % pool.size()]; });
  const std::size_t arrangement = draw(0, 3);
  if (arrangement >= 2) {
    std::ranges::sort(words);
  }
  if (arrangement == 3) {
    std::ranges::reverse(words);
  }
  return words;
}

template <class T>
bool holds(const sharded_array<T>& array, const std::vector<T>& expected) {
  if (array.size() != expected.size()) {
    return false;
  }
  std::vector<std::byte> bytes(array.size() * sizeof(T));
  detail::copy_to_host(detail::internals::raw(array), bytes, blocking::yes, {.label = "holds"});
  return std::ranges::equal(bytes, std::as_bytes(std::span(expected)));
}

template <class T>
std::vector<std::size_t> shard_sizes(const sharded_array<T>& array) {
  std::vector<std::size_t> sizes;
  for (const shard_spec& shard : array.layout()) {
    sizes.push_back(shard.size);
  }
  return sizes;
}

template <class T>
bool holds(const sharded_array<T>& array, const model::sharded_values<T>& expected) {
  return shard_sizes(array) == expected.sizes && holds(array, expected.values);
}

template <class T>
sharded_array<T> draw_shrinkable(const place_group& group, const std::vector<T>& values) {
  auto array = sharded_array<T>::allocate(group, draw_layout(group, values.size()));
  array.copy_from_host(values);
  return array;
}

/// Whether `in_place(array)`, and `between(in, out)` with two splits, both give `expected`.
template <class T>
bool both_forms_give(
    const place_group& group, const std::vector<T>& values, const std::vector<T>& expected,
    const std::function<void(sharded_array<T>&)>& in_place,
    const std::function<void(const sharded_array<T>&, sharded_array<T>&)>& between) {
  sharded_array<T> in = draw_array(group, values);
  sharded_array<T> out = draw_array<T>(group, values.size());
  between(in, out);
  in_place(in);
  return holds(in, expected) && holds(out, expected);
}

}  // namespace sharded::test
