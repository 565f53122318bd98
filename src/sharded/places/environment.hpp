#pragma once

#include <sharded/seam/place.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace sharded::detail {

/// What the environment asks of `place_group::automatic`. An empty variable counts as unset.
struct environment {
  std::optional<backend_kind> backend{};  ///< SHARDED_BACKEND; unset for "auto".
  std::optional<std::size_t> places{};    ///< SHARDED_PLACES
  std::optional<std::uint64_t> seed{};    ///< SHARDED_SEED
};

/// Throws, naming the variable, if a value makes no sense.
[[nodiscard]] environment read_environment();

}  // namespace sharded::detail
