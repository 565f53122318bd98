#pragma once

#include <sharded/array/sharded_array.hpp>
#include <sharded/comm/make_communicators.hpp>
#include <sharded/engine/environment.hpp>
#include <sharded/engine/shard_iterator.hpp>

#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

namespace sharded {

/// An array as the parallel ranges that the engine tier takes, with a rank for each shard. Like a
/// slice, it keeps the array's memory alive, and is refused after a change of its layout.
template <class T, class Comm = places_communicator>
struct engine_binding {
  std::vector<Comm> communicators{};
  std::vector<place_environment> environments{};
  std::vector<shard_iterator<T>> iterators{};
  std::vector<std::size_t> sizes{};
};

namespace detail {

template <class T, class Comm>
[[nodiscard]] engine_binding<T, Comm> bind_shards(const place_group& group,
                                                  const raw_array& array) {
  array.check_group(group_access::state(group), "bind_engine", "the array");
  engine_binding<T, Comm> binding;
  const auto owner = std::make_shared<const raw_array>(array.slice(0, array.size()));
  std::vector<std::size_t> places;
  for (const extent& shard : owner->extents()) {
    places.push_back(shard.home().place());
    binding.environments.emplace_back(group, shard.home());
    binding.iterators.push_back(iterator_access::make<T>(shard.memory, owner));
    binding.sizes.push_back(shard.size());
  }
  check_rank_places(group, places, "bind_engine");
  binding.communicators = connect<Comm>(group, places);
  return binding;
}

}  // namespace detail

/// Enqueues nothing. Refuses an array of another group, and one with shards on different devices.
template <detail::over_places Comm = places_communicator, writable_array Array>
[[nodiscard]] engine_binding<element_t<Array>, Comm> bind_engine(const place_group& group,
                                                                 Array&& array) {
  return detail::bind_shards<element_t<Array>, Comm>(group, detail::array_access::raw(array));
}

template <detail::over_places Comm = places_communicator, array_value T>
[[nodiscard]] engine_binding<const T, Comm> bind_engine(const place_group& group,
                                                        const sharded_array<T>& array) {
  return detail::bind_shards<const T, Comm>(group, detail::array_access::raw(array));
}

}  // namespace sharded
