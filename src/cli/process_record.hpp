#pragma once

#include <sharded/places/place.hpp>

#include <cstddef>

namespace sharded::cli {

/// Where one of several processes runs.
struct process_site {
  std::size_t local_rank = 0;
  backend_kind backend = backend_kind::sim;
  int device = 0;  ///< Of its first place.
  std::size_t places = 0;
};

/// What one of several processes held and exchanged. The halo is counted in entries of x.
struct process_record {
  process_site site{};
  std::size_t rows = 0;
  std::size_t nnz = 0;
  std::size_t halo_received = 0;
  std::size_t halo_sent = 0;
  std::size_t neighbors = 0;
  std::size_t waiting_rows = 0;
  std::size_t bytes_sent = 0;   ///< In one product.
  std::size_t peak_memory = 0;  ///< Resident bytes on the host.
  bool rebalanced = false;      ///< Whether --rebalance moved the cuts between its places.
};

}  // namespace sharded::cli
