#pragma once

#include <sharded/core/config.hpp>
#include <sharded/detail/kernels/host_loops.hpp>
#include <sharded/detail/kernels/operators.hpp>
#include <sharded/detail/runtime/task.hpp>

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>

// A cursor feeds one argument of an elementwise callable. Every cursor loads before the callable
// runs and stores after it, so a kernel can have the loads of several indices in flight, and an
// output may be the very same elements as an input.
namespace sharded::detail {

/// Room for a `T` that is not constructed, since `T` need have no default constructor.
template <class T>
union slot {
  SHARDED_FN slot() noexcept {}  // NOLINT(*-use-equals-default, *-member-init)
  T value;
};

/// An element of an array.
template <access_mode Mode, class T>
struct element_cursor {
  using value_type = T;
  using argument = std::conditional_t<Mode == access_mode::read, const T&, T&>;

  T* data;

  SHARDED_FN void load(std::size_t i, T& value) const {
    if constexpr (Mode != access_mode::write) {
      value = data[i];
    }
  }
  SHARDED_FN void store(std::size_t i, const T& value) const {
    if constexpr (Mode != access_mode::read) {
      data[i] = value;
    }
  }
};

/// The bytes that a cursor reads or writes for each index.
template <class Cursor>
inline constexpr std::size_t bytes_per_index = 0;

template <access_mode Mode, class T>
inline constexpr std::size_t bytes_per_index<element_cursor<Mode, T>> = sizeof(T);

/// Asks the CPU for `Count` elements from `first`, which need not exist.
template <std::size_t Count, class Cursor>
[[gnu::always_inline]] inline void prefetch_elements(const Cursor& cursor,
                                                     std::size_t first) noexcept {
  if constexpr (bytes_per_index<Cursor> != 0) {
    constexpr std::size_t per_line = std::max<std::size_t>(64 / bytes_per_index<Cursor>, 1);
    for (std::size_t i = 0; i < Count; i += per_line) {
      host::prefetch(cursor.data, first + i);
    }
  }
}

/// A scalar that has been read.
template <class T>
struct constant_cursor {
  using value_type = T;
  using argument = const T&;

  T constant;

  SHARDED_FN void load(std::size_t /*i*/, T& value) const { value = constant; }
  SHARDED_FN void store(std::size_t /*i*/, const T& /*value*/) const {}
};

/// The same scalar for every index.
template <class T>
struct broadcast_cursor {
  using value_type = T;
  using argument = const T&;

  const T* data;

  SHARDED_FN void load(std::size_t /*i*/, T& value) const { value = *data; }
  SHARDED_FN void store(std::size_t /*i*/, const T& /*value*/) const {}
  [[nodiscard]] constant_cursor<T> hoisted() const { return {*data}; }
};

template <class Cursor>
[[nodiscard]] auto hoist(const Cursor& cursor) {
  if constexpr (requires { cursor.hoisted(); }) {
    return cursor.hoisted();
  } else {
    return cursor;
  }
}

/// The global index.
struct index_cursor {
  using value_type = std::size_t;
  using argument = const std::size_t&;

  std::size_t begin;

  SHARDED_FN void load(std::size_t i, std::size_t& value) const { value = begin + i; }
  SHARDED_FN void store(std::size_t /*i*/, const std::size_t& /*value*/) const {}
};

/// Stores what `function` returns for the other arguments in the first.
template <class Function>
struct assign_result {
  Function function;
};

/// Calls `function` with one more argument, before the others.
template <class Function, class First>
struct with_first {
  const Function* function;
  const First* first;
};

// Calls have a body for each side. In one SHARDED_FN body, a host-only callable would compile to an
// empty kernel; in a device-only one it is an error.

template <class Function, class... Arguments>
decltype(auto) invoke_on_host(const Function& function, Arguments&... arguments) {
  return function(arguments...);
}

template <class Function, class Output, class... Inputs>
void invoke_on_host(const assign_result<Function>& assign, Output& output, Inputs&... inputs) {
  output = static_cast<Output>(assign.function(inputs...));
}

template <class Function, class First, class... Arguments>
void invoke_on_host(const with_first<Function, First>& bound, Arguments&... arguments) {
  static_cast<void>((*bound.function)(*bound.first, arguments...));
}

#if defined(__CUDACC__)
template <class Function, class... Arguments>
__device__ decltype(auto) invoke_on_device(const Function& function, Arguments&... arguments) {
  return call_in_kernel(function, arguments...);
}

template <class Function, class Output, class... Inputs>
__device__ void invoke_on_device(const assign_result<Function>& assign, Output& output,
                                 Inputs&... inputs) {
  output = static_cast<Output>(call_in_kernel(assign.function, inputs...));
}

template <class Function, class First, class... Arguments>
__device__ void invoke_on_device(const with_first<Function, First>& bound,
                                 Arguments&... arguments) {
  static_cast<void>(call_in_kernel(*bound.function, *bound.first, arguments...));
}
#endif

/// A tuple that device code can use, and that leaves its members unconstructed where they allow it.
template <std::size_t Index, class T>
struct indexed {
  T item;
};

template <class Indices, class... Cursors>
struct cursor_pack;

template <std::size_t... Index, class... Cursors>
struct cursor_pack<std::index_sequence<Index...>, Cursors...> : indexed<Index, Cursors>... {
  /// The arguments for one index.
  struct frame : indexed<Index, slot<typename Cursors::value_type>>... {};

  /// The bytes of all the arguments.
  static constexpr std::size_t frame_bytes = (sizeof(typename Cursors::value_type) + ...);
  /// The bytes of the elements alone. A thread that has several frames holds one copy of a scalar.
  static constexpr std::size_t row_bytes = (bytes_per_index<Cursors> + ...);

  SHARDED_FN void load(std::size_t i, frame& values) const {
    (indexed<Index, Cursors>::item.load(i, value_in<Index, Cursors>(values)), ...);
  }
  SHARDED_FN void store(std::size_t i, frame& values) const {
    (indexed<Index, Cursors>::item.store(i, value_in<Index, Cursors>(values)), ...);
  }

  template <std::size_t Count>
  [[gnu::always_inline]] void prefetch(std::size_t first) const noexcept {
    (prefetch_elements<Count>(indexed<Index, Cursors>::item, first), ...);
  }

  /// The same with the scalars read now, so that a host loop keeps them in registers.
  [[nodiscard]] auto hoisted() const {
    return cursor_pack<std::index_sequence<Index...>,
                       decltype(hoist(std::declval<const Cursors&>()))...>{
        {hoist(indexed<Index, Cursors>::item)}...};
  }

  template <class Function>
  decltype(auto) call_on_host(const Function& function, frame& values) const {
    return invoke_on_host(
        function, static_cast<typename Cursors::argument>(value_in<Index, Cursors>(values))...);
  }
  /// Loads, calls and stores for one index.
  template <class Function>
  void run_on_host(const Function& function, std::size_t i) const {
    frame values;
    load(i, values);
    static_cast<void>(call_on_host(function, values));
    store(i, values);
  }
#if defined(__CUDACC__)
  template <class Function>
  __device__ decltype(auto) call_on_device(const Function& function, frame& values) const {
    return invoke_on_device(
        function, static_cast<typename Cursors::argument>(value_in<Index, Cursors>(values))...);
  }
#endif

 private:
  template <std::size_t At, class Cursor>
  SHARDED_FN static typename Cursor::value_type& value_in(frame& values) noexcept {
    return static_cast<indexed<At, slot<typename Cursor::value_type>>&>(values).item.value;
  }
};

/// The cursors of one piece of a call, in the order of the callable's arguments.
template <class... Cursors>
using cursors = cursor_pack<std::index_sequence_for<Cursors...>, Cursors...>;

/// Cursors that neither call nor store while a flag is raised.
///
/// A GPU thread loads the flag together with its elements, since testing it first would add a trip
/// to memory to every kernel. The host tests it once, and then uses `ungated`.
template <class Cursors>
struct gated_cursors {
  struct frame {
    typename Cursors::frame values;
    bool stopped;
  };

  static constexpr std::size_t frame_bytes = Cursors::frame_bytes;
  static constexpr std::size_t row_bytes = Cursors::row_bytes;

  Cursors open;
  const bool* flag;

  SHARDED_FN void load(std::size_t i, frame& at) const {
    at.stopped = *flag;
    open.load(i, at.values);
  }
  SHARDED_FN void store(std::size_t i, frame& at) const {
    if (!at.stopped) {
      open.store(i, at.values);
    }
  }

#if defined(__CUDACC__)
  template <class Function>
  __device__ auto call_on_device(const Function& function, frame& at) const {
    using result = std::remove_cvref_t<decltype(open.call_on_device(function, at.values))>;
    // Or the optimizer would move the loads behind the test.
    asm volatile("" ::: "memory");
    if (at.stopped) {
      return result();
    }
    return open.call_on_device(function, at.values);
  }
#endif
};

template <class Cursors>
[[nodiscard]] bool is_stopped(const Cursors& /*cursors*/) noexcept {
  return false;
}

template <class Cursors>
[[nodiscard]] bool is_stopped(const gated_cursors<Cursors>& cursors) noexcept {
  return *cursors.flag;
}

template <class Cursors>
[[nodiscard]] const Cursors& ungated(const Cursors& cursors) noexcept {
  return cursors;
}

template <class Cursors>
[[nodiscard]] const Cursors& ungated(const gated_cursors<Cursors>& cursors) noexcept {
  return cursors.open;
}

template <class Cursors>
using ungated_t = std::remove_cvref_t<decltype(ungated(std::declval<const Cursors&>()))>;

}  // namespace sharded::detail
