#pragma once

#include <sharded/array/raw_array.hpp>

#include <initializer_list>

// Orders the arrays of one container against the caller's streams and the host. The contracts are
// those of the members of `sharded_array` with the same names.
namespace sharded::detail {

using array_list = std::initializer_list<const raw_array*>;

void fork_from(array_list arrays, const any_stream& source);
void join_into(array_list arrays, const any_stream& target);
void sync(array_list arrays);

}  // namespace sharded::detail
