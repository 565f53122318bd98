#pragma once

#include <cstddef>
#include <optional>
#include <vector>

// The calls of spec/scans.md, one step at a time.
namespace model {

/// From left to right.
template <class T, class Operator>
std::vector<T> inclusive_scan(std::vector<T> values, Operator op, std::optional<T> carry = {}) {
  for (T& value : values) {
    value = carry ? op(*carry, value) : value;
    carry = value;
  }
  return values;
}

/// An exclusive scan, from the inclusive one with the same initial value.
template <class T>
std::vector<T> shifted(std::vector<T> inclusive, const T& init) {
  inclusive.insert(inclusive.begin(), init);
  inclusive.pop_back();
  return inclusive;
}

template <class T>
T block_total(const std::vector<T>& values, std::size_t first, std::size_t count) {
  const std::size_t half = count / 2;
  return count == 1 ? values[first]
                    : block_total(values, first, half) + block_total(values, first + half, half);
}

/// In the order that the specification fixes.
template <class T>
std::vector<T> inclusive_tree_sum(const std::vector<T>& values, std::optional<T> init = {}) {
  std::vector<T> sums;
  for (std::size_t i = 1; i <= values.size(); ++i) {
    std::size_t block = 1;
    while (i % (2 * block) == 0) {
      block *= 2;
    }
    const std::optional<T> before = i == block ? init : sums[i - block - 1];
    const T total = block_total(values, i - block, block);
    sums.push_back(before ? *before + total : total);
  }
  return sums;
}

template <class T, class Operator>
std::vector<T> adjacent_difference(const std::vector<T>& values, Operator op) {
  std::vector<T> result = values;
  for (std::size_t i = 1; i < values.size(); ++i) {
    result[i] = op(values[i], values[i - 1]);
  }
  return result;
}

}  // namespace model
