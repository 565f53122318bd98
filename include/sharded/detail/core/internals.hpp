#pragma once

#include <utility>

namespace sharded::detail {

/// The library's way into its public classes, each of which names it as a friend. Every function
/// but the first calls the private member of its name.
struct internals {
  /// By a private constructor.
  template <class T, class... Arguments>
  [[nodiscard]] static T make(Arguments&&... arguments) {
    return T(std::forward<Arguments>(arguments)...);
  }
  /// What a container or an operand is without its element type.
  template <class T>
  [[nodiscard]] static decltype(auto) raw(T&& of) noexcept {  // NOLINT(*-std-forward)
    return of.raw();
  }
  /// What a handle, such as a group, a stream or a matrix, stands for.
  template <class T>
  [[nodiscard]] static decltype(auto) state(T&& of) {  // NOLINT(*-std-forward)
    return of.state();
  }
  template <class T>
  [[nodiscard]] static decltype(auto) group(const T& of) noexcept {
    return of.group();
  }
  /// Null unless a matrix is spread over processes.
  template <class T>
  [[nodiscard]] static auto* distributed(const T& matrix) noexcept {
    return matrix.distributed();
  }
};

}  // namespace sharded::detail
