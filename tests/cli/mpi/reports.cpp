#include <sharded/places/place_group.hpp>

#include "cli/machine.hpp"
#include "tests/cli/mpi/mpirun.hpp"
#include "tests/cli/shell.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/not_run.hpp"
#include "tests/support/settings.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdlib>

namespace sharded::test {
namespace {

using detail::concat;
using nlohmann::json;

/// Parsing fails if more than one rank prints.
json joint_report(const shell& sh, int processes, std::string_view arguments,
                  std::string_view program = "sharded") {
  const outcome run = sh.run(mpirun(processes, concat(program, " ", arguments, " --json")));
  CAPTURE(arguments, run.err);
  REQUIRE(run.status == 0);
  return json::parse(run.out);
}

std::vector<std::size_t> of_each_rank(const json& report, const char* key) {
  std::vector<std::size_t> values;
  for (const json& process : report.at("process_list")) {
    values.push_back(process.at(key));
  }
  return values;
}

double highest_peak(const shell& sh, int processes, std::string_view arguments) {
  // ASan would otherwise keep what is freed resident.
  const json report = joint_report(sh, processes, arguments,
                                   "env ASAN_OPTIONS=$ASAN_OPTIONS:quarantine_size_mb=0 sharded");
  return static_cast<double>(std::ranges::max(of_each_rank(report, "peak_memory_bytes")));
}

TEST_CASE("the report lists what each rank holds and sends", "[CLI-26]") {
  using counts = std::vector<std::size_t>;
  const shell sh;
  // Each rank has four lines of the grid, and needs the line on either side of them.
  const json report = joint_report(sh, 3, "spmv gen:poisson5:12 --split 48,96 --columns 2 $tested");
  CHECK(of_each_rank(report, "rank") == counts{0, 1, 2});
  CHECK(of_each_rank(report, "rows") == counts{48, 48, 48});
  CHECK(of_each_rank(report, "nnz") == counts{220, 232, 220});
  CHECK(of_each_rank(report, "neighbors") == counts{1, 2, 1});
  CHECK(of_each_rank(report, "halo_received") == counts{12, 24, 12});
  CHECK(of_each_rank(report, "halo_sent") == counts{12, 24, 12});
  CHECK(of_each_rank(report, "waiting_rows") == counts{12, 24, 12});
  CHECK(of_each_rank(report, "bytes_sent") == counts{192, 384, 192});
  CHECK(report.contains("product_seconds") == !on_sim());
  CHECK(report.value("time_source", "none") == (on_sim() ? "none" : "measured"));
}

TEST_CASE("info says that the build has MPI", "[CLI-23]") {
  CHECK(joint_report(shell(), 2, "info").at("mpi") == true);
}

TEST_CASE("several processes describe a matrix once", "[CLI-105]") {
  const shell sh;
  for (const std::string line : {"sharded info gen:poisson5:9 $tested", "sharded info - <a.mtx"}) {
    CHECK(sh.output(mpirun(2, line)) == sh.output(line));
  }
  const outcome failed = sh.run(mpirun(2, "sharded info absent.mtx"));
  CHECK((failed.status == 2 && occurrences(failed.err, "absent.mtx") == 1));
}

TEST_CASE("a process takes the GPU of its local rank", "[CLI-28]") {
  using devices = std::vector<int>;
  CHECK(cli::devices_of_process(3, 1, 8) == devices{3});
  CHECK(cli::devices_of_process(5, 1, 4) == devices{1});
  CHECK(cli::devices_of_process(1, 2, 8) == devices{2, 3});
  CHECK(cli::devices_of_process(1, 2, 3) == devices{2, 0});

  const shell sh;
  const json info = joint_report(sh, 3, "info $tested");
  CHECK(of_each_rank(info, "local_rank") == std::vector<std::size_t>{0, 1, 2});
  const std::size_t present = on_gpu() ? place_group::device_count() : 1;
  if (on_gpu() && present == 1) {
    not_run("two GPUs");
  }
  CHECK(of_each_rank(info, "device") == std::vector<std::size_t>{0, 1 % present, 2 % present});
}

TEST_CASE("memory falls as processes are added", "[CLI-29]") {
  const shell sh;
  const double baseline = highest_peak(sh, 2, "spmv gen:poisson7:4");
  const double of_two = highest_peak(sh, 2, "spmv gen:poisson7:80") - baseline;
  const double of_four = highest_peak(sh, 4, "spmv gen:poisson7:80") - baseline;
  CAPTURE(baseline, of_two, of_four);
  // Half of the entries take 20 MiB, once.
  CHECK(of_two > 20 << 20);
  CHECK(of_four < 0.65 * of_two);
}

TEST_CASE("the symmetry check of scattered columns is not the peak of memory", "[CLI-29]") {
  const shell sh;
  // What a command takes for a tiny matrix is mostly its code, of which a solve runs more.
  const auto growth = [&](const std::string& command) {
    return highest_peak(sh, 4, command + " gen:random:100000") -
           highest_peak(sh, 4, command + " gen:random:16");
  };
  const double product = growth("spmv");
  const double solve = growth("solve --method cg --tol 2 --preconditioner none");
  CAPTURE(product, solve);
  CHECK(solve < 1.7 * product);
}

TEST_CASE("a launcher's terminal gets no colour or progress", "[CLI-30][CLI-26]") {
  const shell sh;
  // Open MPI gives a process a terminal for its standard output, even when its own is a file.
  const outcome lone = sh.run(mpirun(1, "env TERM=xterm sharded spmv a.mtx --split 1"));
  CHECK(has(lone.out, "whole product"));
  CHECK_FALSE(has(lone.out + lone.err, "\x1B"));
  const outcome both = sh.run(mpirun(2, "env TERM=xterm sharded spmv a.mtx"));
  CHECK_FALSE(has(both.out + both.err, "\x1B"));
  for (const char* part : {"2 processes", "bytes sent  peak MiB", "   1     sim     1"}) {
    CHECK(occurrences(both.out, part) == 1);
  }
}

}  // namespace
}  // namespace sharded::test
