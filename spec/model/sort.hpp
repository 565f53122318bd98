#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <set>
#include <type_traits>
#include <vector>

// The calls of spec/sort.md, one step at a time.
namespace model {

/// The default order of numbers.
struct total_less {
  template <class T>
  bool operator()(T a, T b) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (std::signbit(a) != std::signbit(b)) {
        return std::signbit(a);
      }
      return std::signbit(a) ? nearer_zero(b, a) : nearer_zero(a, b);
    } else {
      return a < b;
    }
  }

  /// Of two numbers with one sign. NaNs lie beyond infinity, by their payloads.
  template <class T>
  static bool nearer_zero(T a, T b) {
    if (std::isnan(a) && std::isnan(b)) {
      std::uint64_t a_bits = 0;
      std::uint64_t b_bits = 0;
      std::memcpy(&a_bits, &a, sizeof a);
      std::memcpy(&b_bits, &b, sizeof b);
      return a_bits < b_bits;
    }
    return std::isnan(b) || std::abs(a) < std::abs(b);
  }
};

/// The values in the stable order of their keys.
template <class Key, class Value, class Less>
std::vector<Value> sort_by_key(const std::vector<Key>& keys, const std::vector<Value>& values,
                               Less less) {
  const auto by_key = [&](std::size_t i, std::size_t j) { return less(keys[i], keys[j]); };
  // A multiset puts a new element after its equals.
  std::multiset<std::size_t, decltype(by_key)> order(by_key);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    order.insert(i);
  }
  std::vector<Value> sorted;
  sorted.reserve(values.size());
  for (const std::size_t i : order) {
    sorted.push_back(values[i]);
  }
  return sorted;
}

template <class Key, class Less>
std::vector<Key> sort(const std::vector<Key>& keys, Less less) {
  return model::sort_by_key(keys, keys, less);
}

}  // namespace model
