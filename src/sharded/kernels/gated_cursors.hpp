#pragma once

#include <sharded/core/config.hpp>

#include <cstddef>
#include <type_traits>
#include <utility>

namespace sharded::detail {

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
