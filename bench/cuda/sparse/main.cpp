// The sparse products on two green contexts, against cuSPARSE on the whole GPU.
// docs/performance.md describes the workloads.
//
//   bench_sparse [--json FILE] [--only WORKLOAD,...] [FILE or DIRECTORY]...
//
// The exit status is 1 if a result is wrong, a workload fails or a target is missed, and 2 for bad
// arguments.

#include <sharded/io/output_file.hpp>

#include "bench/cuda/sparse/report.hpp"
#include "bench/cuda/sparse/schedule.hpp"
#include "bench/cuda/sparse/workloads.hpp"
#include "bench/sparse/targets.hpp"

#include <chrono>
#include <iostream>

namespace sharded::bench {
namespace {

/// Whether writing again replaces the file, as it does not for a pipe or a terminal.
bool is_replaceable(const std::filesystem::path& path) {
  const std::filesystem::file_status status = std::filesystem::symlink_status(path);
  return !std::filesystem::exists(status) || std::filesystem::is_regular_file(status);
}

bool run_benchmark(const request& asked) {
  const auto start = std::chrono::steady_clock::now();
  if (asked.json) {
    output_file::check(*asked.json);
  }
  const rig gpu{.bytes_per_microsecond = measure_bandwidth()};
  run_report run{setting_of(gpu.group), gpu.bytes_per_microsecond};
  const auto save = [&] {
    run.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    // A run that is killed leaves the rows that it had.
    if (asked.json && (run.finished || is_replaceable(*asked.json))) {
      write_json(*asked.json, run);
    }
  };
  run_workloads(asked, gpu, [&](const measurement& row) {
    run.rows.push_back(row);
    print_row(std::cerr, row);
    save();
  });
  run.finished = true;
  save();
  print_verdicts(std::cout, run);
  return all_is_well(run.rows);
}

}  // namespace
}  // namespace sharded::bench

int main(int argc, char** argv) try {
  const auto arguments = sharded::bench::read_arguments(argc, argv);
  if (const int* const status = std::get_if<int>(&arguments)) {
    return *status;
  }
  return sharded::bench::run_benchmark(std::get<sharded::bench::request>(arguments)) ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "bench_sparse: " << failure.what() << '\n';
  return 1;
}
