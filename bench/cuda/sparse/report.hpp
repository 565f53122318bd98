#pragma once

#include "bench/sparse/measurement.hpp"
#include "bench/support/gpu_setting.hpp"

#include <filesystem>
#include <ostream>
#include <vector>

namespace sharded::bench {

struct run_report {
  gpu_setting setting;
  double bytes_per_microsecond;
  std::vector<measurement> rows{};
  double seconds = 0;
  /// Unset while more rows are to come.
  bool finished = false;
};

/// One line, with the figures that targets judge, and one for each error.
void print_row(std::ostream& out, const measurement& row);

/// A line for each target.
void print_verdicts(std::ostream& out, const run_report& run);

void write_json(const std::filesystem::path& path, const run_report& run);

}  // namespace sharded::bench
