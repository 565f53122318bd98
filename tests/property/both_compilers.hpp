#pragma once

#include <sharded/array/sharded_array.hpp>
#include <sharded/core/config.hpp>

namespace sharded::test {

/// Given to `transform` both by a .cpp file and by a .cu file.
struct add_one {
  SHARDED_FN int operator()(int value) const { return value + 1; }
};

/// `transform(group, array, add_one())`, as the .cu file instantiates it.
void add_one_from_cu_file(const place_group& group, sharded_array<int>& array);

}  // namespace sharded::test
