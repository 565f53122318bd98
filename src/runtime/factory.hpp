#pragma once

#include <sharded/places/place.hpp>
#include <sharded/places/place_group.hpp>

#include "runtime/backend.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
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

/// A group over any backend.
[[nodiscard]] place_group make_group(std::unique_ptr<backend> implementation);

/// `stream_in_capture` for a CUDA stream, which has no group.
[[nodiscard]] bool native_stream_in_capture(native_stream asked);

}  // namespace sharded::detail
