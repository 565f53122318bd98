#pragma once

#include <sharded/sharded.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

// The files here are compiled and never run. They call the library as a program does, so a change
// that breaks them breaks programs. See spec/api.md.
namespace caller {

using namespace sharded;
using std::size_t;
using doubles = sharded_array<double>;

/// Compiles only if each value has this type.
template <class Expected, class... Values>
  requires(std::same_as<std::remove_cvref_t<Values>, Expected> && ...)
void gives(Values&&... values);

template <class... Types>
inline constexpr bool move_only = ((std::is_nothrow_move_constructible_v<Types> &&
                                    std::movable<Types> && !std::copy_constructible<Types>) &&
                                   ...);

template <class... Types>
inline constexpr bool copyable = (std::copyable<Types> && ...);

}  // namespace caller
