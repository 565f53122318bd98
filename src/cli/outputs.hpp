#pragma once

#include "request.hpp"

#include <cstdio>

namespace sharded::cli {

/// Refuses an --out or --trace that cannot be written, or that would replace an input or the other.
void check_outputs(const request& wanted);

/// Standard output, unless --out or --trace takes it: a report would spoil that file.
[[nodiscard]] std::FILE* report_stream(const request& wanted);

}  // namespace sharded::cli
