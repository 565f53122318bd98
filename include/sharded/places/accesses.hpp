#pragma once

#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/runtime/task.hpp>

#include <concepts>
#include <cstddef>
#include <ranges>
#include <type_traits>
#include <utility>

// What a launch declares that it touches. Each of `reads`, `writes` and `updates` takes
//
//     (pointer, count)            consecutive elements
//     (pointer, strided{…})       evenly spaced runs of elements
//     (span) or (array.shard(i))  all of its elements
//
// Given a whole array or a `device_scalar`, they make an operand for `zip` instead.
namespace sharded {

/// `count` runs of `run` elements, whose starts are `stride` elements apart.
struct strided {
  std::size_t count = 0;
  std::size_t stride = 1;
  std::size_t run = 1;
};

namespace detail {

template <class Shard>
concept shard_like =
    std::is_pointer_v<decltype(Shard::data)> && std::integral<decltype(Shard::size)>;

/// True for the containers that `zip` takes. Each specializes it.
template <class Container>
inline constexpr bool is_container = false;

/// A container and what a call does to it. `Held` is a reference, or a temporary that was moved in.
template <access_mode Mode, class Held>
struct container_use {
  static constexpr access_mode mode = Mode;
  using container_type = std::remove_cvref_t<Held>;

  Held container;
};

template <access_mode Mode>
struct access_maker {
  template <class Container>
    requires is_container<std::remove_cvref_t<Container>> &&
             (Mode == access_mode::read || !std::is_const_v<std::remove_reference_t<Container>>)
  [[nodiscard]] container_use<Mode, Container> operator()(Container&& container) const {
    return {std::forward<Container>(container)};
  }

  template <class T>
    requires(Mode == access_mode::read || !std::is_const_v<T>)
  [[nodiscard]] memory_access operator()(T* first, const strided& shape) const {
    const memory_access access{.mode = Mode,
                               .first = first,
                               .bytes = checked_bytes("launch", shape.run, sizeof(T)),
                               .count = shape.count,
                               .stride = checked_bytes("launch", shape.stride, sizeof(T))};
    static_cast<void>(checked_bytes("launch", access.count, access.stride));
    return access;
  }

  template <class T>
  [[nodiscard]] memory_access operator()(T* first, std::size_t count) const {
    return (*this)(first, strided{.count = 1, .stride = count, .run = count});
  }

  template <std::ranges::contiguous_range Range>
  [[nodiscard]] memory_access operator()(Range&& all) const {  // NOLINT(*-missing-std-forward)
    return (*this)(std::ranges::data(all), std::ranges::size(all));
  }

  template <shard_like Shard>
  [[nodiscard]] memory_access operator()(const Shard& shard) const {
    return (*this)(shard.data, shard.size);
  }
};

}  // namespace detail

/// Memory that the launch only reads. Something must have written it.
inline constexpr detail::access_maker<detail::access_mode::read> reads{};
/// Memory that the launch overwrites without reading what was there.
inline constexpr detail::access_maker<detail::access_mode::write> writes{};
/// Memory that the launch reads and then writes, with atomics too. Two launches that update the
/// same bytes must be ordered, even if both use atomics.
inline constexpr detail::access_maker<detail::access_mode::update> updates{};

}  // namespace sharded
