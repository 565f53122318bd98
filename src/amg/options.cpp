#include <sharded/amg/options.hpp>
#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <array>

namespace sharded {
namespace {

template <sparse_value T>
std::vector<T> modes_of_nodes(std::span<const T> coordinates, std::size_t dimensions) {
  if (dimensions == 0 || dimensions > 3 || coordinates.size() % dimensions != 0) {
    detail::refuse("rigid_body_modes", "there are ", coordinates.size(), " coordinates in ",
                   dimensions,
                   " dimensions; give 1, 2 or 3 dimensions, and that many coordinates per node");
  }
  // Far from its axis, a rotation would be hard to tell from a translation. So the axes go through
  // the middle of the bounding box, which is the same in any order of the nodes.
  std::array<double, 3> center{};
  for (std::size_t axis = 0; axis < std::min(dimensions, coordinates.size()); ++axis) {
    T low = coordinates[axis];
    T high = low;
    for (std::size_t k = axis; k < coordinates.size(); k += dimensions) {
      low = std::min(low, coordinates[k]);
      high = std::max(high, coordinates[k]);
    }
    center[axis] = (static_cast<double>(low) / 2) + (static_cast<double>(high) / 2);
  }
  const std::size_t rotations = dimensions * (dimensions - 1) / 2;
  const std::size_t width = dimensions + rotations;
  std::vector<T> modes(coordinates.size() * width);
  for (std::size_t first = 0; first < coordinates.size(); first += dimensions) {
    const auto offset = [&](std::size_t axis) {
      return static_cast<T>(static_cast<double>(coordinates[first + axis]) - center[axis]);
    };
    for (std::size_t axis = 0; axis < dimensions; ++axis) {
      modes[((first + axis) * width) + axis] = 1;
    }
    for (std::size_t axis = 0; axis < rotations; ++axis) {
      const std::size_t next = (axis + 1) % dimensions;
      modes[((first + axis) * width) + dimensions + axis] = -offset(next);
      modes[((first + next) * width) + dimensions + axis] = offset(axis);
    }
  }
  return modes;
}

}  // namespace

std::vector<float> rigid_body_modes(std::span<const float> coordinates, std::size_t dimensions) {
  return modes_of_nodes(coordinates, dimensions);
}

std::vector<double> rigid_body_modes(std::span<const double> coordinates, std::size_t dimensions) {
  return modes_of_nodes(coordinates, dimensions);
}

std::string_view to_string(coarsening_end end) noexcept {
  switch (end) {
    case coarsening_end::small_enough:
      return "small_enough";
    case coarsening_end::weakly_coupled:
      return "weakly_coupled";
    case coarsening_end::stalled:
      return "stalled";
    case coarsening_end::too_dense:
      return "too_dense";
    case coarsening_end::zero_diagonal:
      return "zero_diagonal";
    case coarsening_end::indefinite:
      return "indefinite";
  }
  return "unknown";
}

double amg_summary::operator_complexity() const noexcept {
  if (levels.empty() || levels.front().nnz == 0) {
    return 1;
  }
  std::size_t all = 0;
  for (const amg_level& level : levels) {
    all += level.nnz;
  }
  return static_cast<double>(all) / static_cast<double>(levels.front().nnz);
}

}  // namespace sharded
