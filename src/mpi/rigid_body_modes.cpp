#include <sharded/amg/options.hpp>
#include <sharded/mpi/containers.hpp>

#include "comm/process_group.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

namespace sharded {
namespace {

/// The axes depend only on the bounding box, so each rank adds the corners of all ranks' boxes to
/// its nodes, and drops their rows.
template <sparse_value T>
std::vector<T> modes_across(const mpi_communicator& comm, std::span<const T> coordinates,
                            std::size_t dimensions) {
  constexpr std::string_view call = "rigid_body_modes";
  const detail::process_group& processes = *detail::internals::state(comm).processes;
  processes.check_same(dimensions, call, "the number of dimensions");
  std::size_t own_size = 0;
  processes.together([&] { own_size = rigid_body_modes(coordinates, dimensions).size(); });
  using corners = std::array<std::array<T, 3>, 2>;
  std::optional<corners> box;
  for (std::size_t k = 0; k < coordinates.size(); ++k) {
    auto& [low, high] = box ? *box : box.emplace();
    const std::size_t axis = k % dimensions;
    low[axis] = k == axis ? coordinates[k] : std::min(low[axis], coordinates[k]);
    high[axis] = k == axis ? coordinates[k] : std::max(high[axis], coordinates[k]);
  }
  std::vector<T> nodes(coordinates.begin(), coordinates.end());
  for (const std::optional<corners>& other : processes.all_gather(box, call)) {
    for (std::size_t k = 0; other && k < 2 * dimensions; ++k) {
      nodes.push_back((*other)[k / dimensions][k % dimensions]);
    }
  }
  std::vector<T> modes = rigid_body_modes(nodes, dimensions);
  modes.resize(own_size);
  return modes;
}

}  // namespace

std::vector<float> rigid_body_modes(const mpi_communicator& comm,
                                    std::span<const float> coordinates, std::size_t dimensions) {
  return modes_across(comm, coordinates, dimensions);
}

std::vector<double> rigid_body_modes(const mpi_communicator& comm,
                                     std::span<const double> coordinates, std::size_t dimensions) {
  return modes_across(comm, coordinates, dimensions);
}

}  // namespace sharded
