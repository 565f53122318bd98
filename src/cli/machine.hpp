#pragma once

#include <sharded/places/place_group.hpp>
#include <sharded/sparse/operands.hpp>

#include "request.hpp"

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

namespace sharded::cli {

#if defined(SHARDED_HAS_MPI)
inline constexpr bool built_with_mpi = true;
#else
inline constexpr bool built_with_mpi = false;
#endif

/// The places that the flags, the environment and the machine ask for, in that order. Refuses
/// flags that do not apply to the backend. One of several processes keeps to the GPU that its rank
/// on its machine picks.
[[nodiscard]] place_group make_places(const request& wanted,
                                      std::optional<std::size_t> local_rank = {});

[[nodiscard]] sparse_engine make_engine(engine_kind kind);

/// The names of the engines in this build.
[[nodiscard]] std::vector<std::string_view> built_engines();

}  // namespace sharded::cli
