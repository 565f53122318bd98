#pragma once

#include <sharded/places/place_group.hpp>

#include "arguments.hpp"
#include "console.hpp"

#include <cstdio>
#include <span>

// The files that a run writes, --out and --trace, and the stream that is left for its report.
namespace sharded::cli {

/// Refuses an --out or --trace that cannot be written, or that would replace an input or the other.
void check_outputs(const request& wanted);

/// Writes the result to --out and the simulator's timeline to --trace, where those are given.
void write_outputs(const request& wanted, const place_group& group, std::span<const double> result,
                   const progress_line& progress);

/// Standard output, unless --out or --trace takes it: a report would spoil that file.
[[nodiscard]] std::FILE* report_stream(const request& wanted);

}  // namespace sharded::cli
