#pragma once

#include <cstddef>
#include <vector>

// The calls of spec/selection.md, one step at a time.
namespace model {

template <class T>
struct sharded_values {
  std::vector<T> values;
  std::vector<std::size_t> sizes;  ///< Of the shards.
};

/// Keeps each element whose global index passes the test, in its own shard.
template <class T, class Test>
sharded_values<T> keep_indices(const sharded_values<T>& all, Test test) {
  sharded_values<T> kept;
  std::size_t i = 0;
  for (const std::size_t size : all.sizes) {
    kept.sizes.push_back(0);
    for (const std::size_t end = i + size; i < end; ++i) {
      if (test(i)) {
        kept.values.push_back(all.values[i]);
        ++kept.sizes.back();
      }
    }
  }
  return kept;
}

template <class T, class Predicate>
sharded_values<T> filter(const sharded_values<T>& all, Predicate predicate) {
  return keep_indices(all, [&](std::size_t i) { return predicate(all.values[i]); });
}

template <class T, class Equal>
sharded_values<T> unique(const sharded_values<T>& all, Equal equal) {
  return keep_indices(
      all, [&](std::size_t i) { return i == 0 || !equal(all.values[i - 1], all.values[i]); });
}

}  // namespace model
