#pragma once

#include "sim/handles.hpp"

#include <cstddef>
#include <span>
#include <string_view>

// Each refuses an argument that breaks the contract of `backend`.
namespace sharded::detail::simulated {

void check_place(std::string_view call, std::size_t place, std::size_t places);
void check_runs(std::size_t bytes, std::span<const granule_run> runs, std::size_t granularity,
                std::size_t places, const origin& from);
/// Seconds between two events.
[[nodiscard]] double time_between(const sim_event& start, const sim_event& stop);

}  // namespace sharded::detail::simulated
