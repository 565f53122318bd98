#pragma once

#include <cstdint>

// The one list of the element types for which templates are compiled into the library. The lists
// follow the concepts and aliases of <sharded/core/numbers.hpp>.
//
//     SHARDED_INSTANTIATE(REAL, spmv);
//     SHARDED_INSTANTIATE_CLASS(REAL, sharded_csr);

// NOLINTBEGIN(*-macro-usage, *-macro-parentheses): only a macro can repeat an instantiation.

/// `real_number`
#define SHARDED_REAL_TYPES(EACH, ...) EACH(float, __VA_ARGS__) EACH(double, __VA_ARGS__)

/// `unsigned_of_size`
#define SHARDED_UNSIGNED_TYPES(EACH, ...) \
  EACH(std::uint8_t, __VA_ARGS__)         \
  EACH(std::uint16_t, __VA_ARGS__)        \
  EACH(std::uint32_t, __VA_ARGS__) EACH(std::uint64_t, __VA_ARGS__)

/// `wrapping_t`
#define SHARDED_WRAPPING_TYPES(EACH, ...) \
  SHARDED_UNSIGNED_TYPES(EACH, __VA_ARGS__) SHARDED_REAL_TYPES(EACH, __VA_ARGS__)

/// `fixed_width_t`
#define SHARDED_FIXED_WIDTH_TYPES(EACH, ...) \
  EACH(std::int8_t, __VA_ARGS__)             \
  EACH(std::int16_t, __VA_ARGS__)            \
  EACH(std::int32_t, __VA_ARGS__)            \
  EACH(std::int64_t, __VA_ARGS__) SHARDED_WRAPPING_TYPES(EACH, __VA_ARGS__)

/// Instantiates a function template whose name has no other overload.
#define SHARDED_INSTANTIATE(LIST, name) \
  SHARDED_##LIST##_TYPES(SHARDED_ONE_FUNCTION, name) static_assert(true)

/// Instantiates one overload. `signature` is an alias template of its type.
#define SHARDED_INSTANTIATE_OVERLOAD(LIST, name, signature) \
  SHARDED_##LIST##_TYPES(SHARDED_ONE_OVERLOAD, name, signature) static_assert(true)

#define SHARDED_INSTANTIATE_CLASS(LIST, name) \
  SHARDED_##LIST##_TYPES(SHARDED_ONE_CLASS, name) static_assert(true)

#define SHARDED_ONE_FUNCTION(T, name) template decltype(name<T>) name<T>;
#define SHARDED_ONE_OVERLOAD(T, name, signature) template signature<T> name<T>;
#define SHARDED_ONE_CLASS(T, name) template class name<T>;

// NOLINTEND(*-macro-usage, *-macro-parentheses)
