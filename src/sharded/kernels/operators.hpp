#pragma once

#include <sharded/core/config.hpp>

#include <concepts>
#include <functional>
#include <type_traits>

// An element type's own operators as callables, and the way that any callable reaches a GPU.
namespace sharded::detail {

struct operator_less {
  template <class T>
  SHARDED_FN bool operator()(const T& a, const T& b) const {
    return a < b;
  }
};

struct operator_equal {
  template <class T>
  SHARDED_FN bool operator()(const T& a, const T& b) const {
    return a == b;
  }
};

struct operator_minus {
  template <class T>
  SHARDED_FN auto operator()(const T& a, const T& b) const {
    return a - b;
  }
};

/// Whether `Function` is the standard function object `Standard`, for arguments of type `T`.
template <class Function, template <class> class Standard, class T>
concept standard_operator =
    std::same_as<Function, Standard<void>> || std::same_as<Function, Standard<T>>;

#if defined(__CUDACC__)
/// `function(arguments...)` as device-only code, where a host-only callable is an error. Behind a
/// SHARDED_FN it would be an empty kernel.
template <class Function, class... Arguments>
__device__ decltype(auto) call_in_kernel(const Function& function, Arguments&&... arguments) {
  return function(static_cast<Arguments&&>(arguments)...);
}

/// The standard function objects are constexpr, which hides a host-only operator in the same way.
/// So the usual ones are taken apart, when they join two of a kind.
template <class Function, class T>
  requires std::is_class_v<T>
__device__ decltype(auto) call_in_kernel(const Function& function, const T& a, const T& b) {
  if constexpr (standard_operator<Function, std::plus, T>) {
    return a + b;
  } else if constexpr (standard_operator<Function, std::minus, T>) {
    return a - b;
  } else if constexpr (standard_operator<Function, std::multiplies, T>) {
    return a * b;
  } else if constexpr (standard_operator<Function, std::less, T>) {
    return a < b;
  } else if constexpr (standard_operator<Function, std::greater, T>) {
    return a > b;
  } else if constexpr (standard_operator<Function, std::equal_to, T>) {
    return a == b;
  } else {
    return function(a, b);
  }
}

/// What kernels and CUB are given in place of a callable, so that its call is device-only code.
template <class Function>
struct device_call {
  static_assert(!std::is_pointer_v<Function>,
                "a GPU cannot call a host function's address; pass a functor or a lambda");

  Function function;

  template <class... Arguments>
  __device__ auto operator()(const Arguments&... arguments) const {
    if constexpr (std::is_base_of_v<operator_less, Function>) {
      return (... < arguments);
    } else if constexpr (std::is_base_of_v<operator_equal, Function>) {
      return (... == arguments);
    } else if constexpr (std::is_base_of_v<operator_minus, Function>) {
      return (... - arguments);
    } else {
      return call_in_kernel(function, arguments...);
    }
  }
};
#endif

}  // namespace sharded::detail
