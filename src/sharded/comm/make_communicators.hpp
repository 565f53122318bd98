#pragma once

#include <sharded/comm/places_communicator.hpp>
#include <sharded/places/place_group.hpp>

#include <concepts>
#include <cstddef>
#include <memory>
#include <numeric>
#include <span>
#include <string_view>
#include <vector>

namespace sharded {
namespace detail {

template <class Comm>
concept over_places =
    std::same_as<Comm, places_communicator> || std::same_as<Comm, basic_places_communicator>;

[[nodiscard]] bool on_one_device(const place_group& group, std::span<const std::size_t> places);

/// Refuses an empty list, a place that the group lacks, and places on different devices.
void check_rank_places(const place_group& group, std::span<const std::size_t> places,
                       std::string_view call);

[[nodiscard]] std::shared_ptr<const transport> make_places_transport(
    const place_group& group, const std::vector<std::size_t>& places);

/// Checks nothing.
template <over_places Comm>
[[nodiscard]] std::vector<Comm> connect(const place_group& group,
                                        const std::vector<std::size_t>& places) {
  const auto ranks = make_places_transport(group, places);
  std::vector<Comm> communicators;
  communicators.reserve(places.size());
  for (std::size_t rank = 0; rank < places.size(); ++rank) {
    communicators.push_back(communicator_access::make<Comm>(ranks, rank));
  }
  return communicators;
}

}  // namespace detail

/// A set of communicators, in which rank i is at `group.place(places[i])`. A place may have several
/// ranks. Refuses an empty list, and places on different devices.
template <detail::over_places Comm = places_communicator>
[[nodiscard]] std::vector<Comm> make_communicators(const place_group& group,
                                                   const std::vector<std::size_t>& places) {
  detail::check_rank_places(group, places, "make_communicators");
  return detail::connect<Comm>(group, places);
}

/// The same for every place of the group, so that a rank is its place's index.
template <detail::over_places Comm = places_communicator>
[[nodiscard]] std::vector<Comm> make_communicators(const place_group& group) {
  std::vector<std::size_t> places(group.size());
  std::iota(places.begin(), places.end(), std::size_t{0});
  return make_communicators<Comm>(group, places);
}

}  // namespace sharded
