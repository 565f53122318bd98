#pragma once

#include "terminal.hpp"

#include <span>
#include <string>

namespace sharded::cli {

/// The history against the iterations, on a logarithmic scale. Empty if there was no iteration.
[[nodiscard]] std::string residual_plot(std::span<const double> history, const display& screen);

}  // namespace sharded::cli
