#pragma once

#include <sharded/core/config.hpp>
#include <sharded/core/numbers.hpp>

#include <concepts>
#include <cstdint>
#include <cstring>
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
/// The same, for arguments that may have operators of their own.
template <class Function, template <class> class Standard, class First, class Second = First>
concept standard_operator_on =
    !(std::is_scalar_v<First> && std::is_scalar_v<Second> && !std::is_enum_v<First>) &&
    (std::same_as<Function, Standard<void>> ||
     (std::same_as<Function, Standard<std::remove_const_t<First>>> &&
      std::same_as<const First, const Second>));

/// `function(arguments...)`. The standard function objects are constexpr, which hides a host-only
/// operator from nvcc, so they are taken apart.
template <class Function, class... Arguments>
__device__ decltype(auto) call_openly(const Function& function, Arguments&... arguments) {
  return function(arguments...);
}

template <class Function, class A>
__device__ auto call_openly([[maybe_unused]] const Function& function, A& a)
    -> decltype(function(a)) {
  if constexpr (standard_operator_on<Function, std::negate, A>) {
    return -a;
  } else if constexpr (standard_operator_on<Function, std::logical_not, A>) {
    return !a;
  } else if constexpr (standard_operator_on<Function, std::bit_not, A>) {
    return ~a;
  } else {
    return function(a);
  }
}

template <class Function, class A, class B>
__device__ auto call_openly([[maybe_unused]] const Function& function, A& a, B& b)
    -> decltype(function(a, b)) {
  if constexpr (standard_operator_on<Function, std::plus, A, B>) {
    return a + b;
  } else if constexpr (standard_operator_on<Function, std::minus, A, B>) {
    return a - b;
  } else if constexpr (standard_operator_on<Function, std::multiplies, A, B>) {
    return a * b;
  } else if constexpr (standard_operator_on<Function, std::divides, A, B>) {
    return a / b;
  } else if constexpr (standard_operator_on<Function, std::modulus, A, B>) {
    return a % b;
  } else if constexpr (standard_operator_on<Function, std::equal_to, A, B>) {
    return a == b;
  } else if constexpr (standard_operator_on<Function, std::not_equal_to, A, B>) {
    return a != b;
  } else if constexpr (standard_operator_on<Function, std::less, A, B>) {
    return a < b;
  } else if constexpr (standard_operator_on<Function, std::greater, A, B>) {
    return a > b;
  } else if constexpr (standard_operator_on<Function, std::less_equal, A, B>) {
    return a <= b;
  } else if constexpr (standard_operator_on<Function, std::greater_equal, A, B>) {
    return a >= b;
  } else if constexpr (standard_operator_on<Function, std::logical_and, A, B>) {
    return a && b;
  } else if constexpr (standard_operator_on<Function, std::logical_or, A, B>) {
    return a || b;
  } else if constexpr (standard_operator_on<Function, std::bit_and, A, B>) {
    return a & b;
  } else if constexpr (standard_operator_on<Function, std::bit_or, A, B>) {
    return a | b;
  } else if constexpr (standard_operator_on<Function, std::bit_xor, A, B>) {
    return a ^ b;
  } else {
    return function(a, b);
  }
}

/// The optimizer finds this true only of a value that is wholly undefined, since it may then choose
/// all ones for one use and all zeros for the next. It must not know the two masks.
template <class T>
__device__ bool is_undefined(const T& value, const std::uint64_t* masks) {
  if constexpr (std::is_trivially_copyable_v<T> && !std::is_empty_v<T> && sizeof(T) <= 64) {
    using word = unsigned_of_size<(alignof(T) < 8 ? alignof(T) : 8)>;
    word words[sizeof(T) / sizeof(word)];  // NOLINT(*-avoid-c-arrays, *-sizeof-*)
    memcpy(words, static_cast<const void*>(__builtin_addressof(value)), sizeof(T));
    bool all = true;
#pragma unroll
    for (const word bits : words) {
      all = all &&
            static_cast<word>(bits | static_cast<word>(masks[0])) == static_cast<word>(~word{0}) &&
            (bits & static_cast<word>(masks[1])) == 0;
    }
    return all;
  } else {
    return false;
  }
}

/// It is compiled and never run.
///
/// Where a constexpr function, such as most of the standard library, calls host-only code, nvcc
/// reports nothing and calls a null pointer. Its optimizer then takes the result as undefined, or
/// deletes all that must follow. Either way the label here is lost, and the assembler fails and
/// shows its name.
template <class Function, class... Arguments>
__device__ __attribute__((used)) void check_device_code([[maybe_unused]] const std::uint64_t* masks,
                                                        const Function& function,
                                                        Arguments&... arguments) {
  asm volatile(
      "{ .reg .pred never; setp.eq.u32 never, 0, 1;"
      "  @never bra a_callable_reaches_a_function_that_is_not_marked_SHARDED_FN; }");
  if constexpr (std::is_void_v<decltype(function(arguments...))>) {
    call_openly(function, arguments...);
  } else if (is_undefined(call_openly(function, arguments...), masks)) {
    return;
  }
  asm volatile("a_callable_reaches_a_function_that_is_not_marked_SHARDED_FN:");
}

/// `function(arguments...)` as device-only code, where a host-only callable is an error. Behind a
/// SHARDED_FN it would be an empty kernel.
template <class Function, class... Arguments>
__device__ decltype(auto) call_in_kernel(const Function& function, Arguments&... arguments) {
  static_cast<void>(&check_device_code<Function, Arguments...>);
  return call_openly(function, arguments...);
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
      return call_in_kernel([](const auto& a, const auto& b) { return a < b; }, arguments...);
    } else if constexpr (std::is_base_of_v<operator_equal, Function>) {
      return call_in_kernel([](const auto& a, const auto& b) { return a == b; }, arguments...);
    } else if constexpr (std::is_base_of_v<operator_minus, Function>) {
      return call_in_kernel([](const auto& a, const auto& b) { return a - b; }, arguments...);
    } else {
      return call_in_kernel(function, arguments...);
    }
  }
};
#endif

}  // namespace sharded::detail
