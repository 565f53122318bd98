#pragma once

#include <sharded/core/host_csr.hpp>
#include <sharded/places/place.hpp>

#include "request.hpp"

#include <cstddef>
#include <optional>

namespace sharded::cli {

/// The process whose memory a run must fit.
struct memory_holder {
  backend_kind backend = backend_kind::sim;
  std::size_t rank = 0;
  std::size_t processes = 1;
  std::size_t on_machine = 1;  ///< The processes that share its physical memory, itself included.
};

/// A matrix before tiling and transposing.
struct tile_size {
  matrix_shape shape{};
  std::size_t nnz = 0;
  std::optional<std::size_t> line{};  ///< Of a file that declares it.
};

/// The shape after tiling and transposing, if a run with that shape can work.
matrix_shape checked_shape(const request& wanted, const memory_holder& holder,
                           const tile_size& tile);

}  // namespace sharded::cli
