#pragma once

#include <sharded/places/place.hpp>
#include <sharded/places/simulator.hpp>

#include <vector>

namespace sharded::detail::simulated {

/// Each throws `error_code::invalid_argument`, naming the field that makes no sense.
void validate(const sim::options& options);
void validate(const sim::faults& faults);

/// The places that valid options describe.
[[nodiscard]] std::vector<place> make_places(const sim::options& options);

}  // namespace sharded::detail::simulated
