#pragma once

#include <sharded/places/place_group.hpp>
#include <sharded/sparse/sparse_engine.hpp>

#include "request.hpp"

#include <string_view>
#include <vector>

namespace sharded::cli {

/// The places that the flags, the environment and the machine ask for, in that order. Refuses
/// flags that do not apply to the backend.
[[nodiscard]] place_group make_places(const request& wanted);

[[nodiscard]] sparse_engine make_engine(engine_kind kind);

/// The names of the engines in this build.
[[nodiscard]] std::vector<std::string_view> built_engines();

}  // namespace sharded::cli
