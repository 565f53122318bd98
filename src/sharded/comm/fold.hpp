#pragma once

#include <sharded/core/numbers.hpp>
#include <sharded/kernels/fold.hpp>

#include <concepts>
#include <functional>
#include <memory>
#include <type_traits>
#include <typeinfo>

namespace sharded::detail {

template <class Op, class T>
concept fold_operator = std::is_trivially_copyable_v<T> && requires(const Op& op, const T& value) {
  { op(value, value) } -> std::convertible_to<T>;
};

/// The operator of `all_reduce` or `reduce`, without its type.
struct fold_kernel {
  const std::type_info* identity = nullptr;  ///< Of the element type and the operator.
  std::function<task_entries(const fold_request&)> make{};
};

/// Precompiled for the `wrapping_t` types.
template <number T>
[[nodiscard]] fold_kernel make_sum_fold();

inline namespace SHARDED_COMPILER_MODE {

/// A default template argument that gives a member a symbol for each compiler, as this namespace
/// does for a free function.
struct compiler_mode {};

template <class T, class Op>
[[nodiscard]] fold_kernel make_fold(const Op& op) {
  if constexpr (number<T> && standard_operator<Op, std::plus, T>) {
    return make_sum_fold<wrapping_t<T>>();
  } else {
    // Shared, since nvcc's wrapper of a lambda cannot safely be moved.
    return {.identity = &typeid(T (*)(Op*)),
            .make = [kept = std::make_shared<const Op>(op)](const fold_request& request) {
              return make_entries(fold_twin<T, Op>{request, *kept});
            }};
  }
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded::detail
