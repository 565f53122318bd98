#pragma once

#include <sharded/array/sharded_array.hpp>

#include "tests/support/data.hpp"
#include "tests/support/property.hpp"

#include <cstddef>
#include <vector>

namespace sharded::test {

/// Every order of magnitude is as likely, up to where a GPU takes two passes.
[[nodiscard]] inline std::size_t draw_length() {
  return draw(0, std::size_t{1} << draw(0, 17));
}

template <class T>
[[nodiscard]] bool same_value(T a, T b) {
  return same_bits(std::vector{a}, std::vector{b});
}

/// Both a host compiler and nvcc reduce with it.
struct larger_int {
  SHARDED_FN int operator()(int a, int b) const { return a < b ? b : a; }
};

/// `reduce(group, in, 0, larger_int{})`, from a file that nvcc builds where there is one.
[[nodiscard]] int largest_with_device_code(const place_group& group, const sharded_array<int>& in);

}  // namespace sharded::test
