#include <sharded/io/generators.hpp>
#include <sharded/io/matrix_market.hpp>

#include "tests/cli/mpi/mpirun.hpp"
#include "tests/cli/shell.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"

#include <nlohmann/json.hpp>

namespace sharded::test {
namespace {

using detail::concat;
using nlohmann::json;

struct joint_run {
  json report;
  outcome ended;
};

/// Checks that several processes, given `flags` too, do what one does on the simulator.
joint_run check_as_one(const shell& sh, int processes, std::string_view command,
                       std::string_view flags) {
  std::filesystem::remove(sh / "one");
  std::filesystem::remove(sh / "several");
  const outcome one = sh.run(concat("sharded ", command, " --json --out one"));
  const outcome several =
      sh.run(mpirun(processes, concat("sharded ", command, " --json --out several ", flags)));
  CAPTURE(processes, command, flags, one.err, several.err);
  REQUIRE(several.status == one.status);
  // The launcher adds words of its own to a failure.
  CHECK(has(several.err, one.err));
  CHECK(occurrences(several.err, "sharded: ") == occurrences(one.err, "sharded: "));
  const json expected = json::parse(one.out);
  const bool failed_at_once = one.status != 0 && expected.at("iterations") == 0;
  CHECK(has(sh.get("one"), "%%MatrixMarket") != failed_at_once);
  CHECK(sh.get("several") == sh.get("one"));

  const json report = json::parse(several.out);
  CHECK(report.at("processes") == processes);
  for (const char* key :
       {"rows", "cols", "nnz", "digest", "sum_y", "norm2_y", "symmetric", "reason", "iterations",
        "relative_residual", "scaled_residual", "error", "history"}) {
    CAPTURE(key);
    CHECK(report.value(key, json()) == expected.value(key, json()));
  }
  return {.report = report, .ended = several};
}

void put_random(const shell& sh, std::string_view name, std::size_t length) {
  write_matrix_market(sh / name, random_values<double>(length, length));
}

TEST_CASE("processes multiply a generated matrix as one does", "[CLI-24]") {
  const shell sh;
  put_random(sh, "x", 2048);
  const json skewed =
      check_as_one(sh, 2, "spmv gen:rmat:11 --x x --columns 3", "$tested --rebalance").report;
  // Half of the rows would hold three quarters of the entries.
  const double part =
      skewed.at("process_list").at(0).at("nnz").get<double>() / skewed.at("nnz").get<double>();
  CHECK((part > 0.49 && part < 0.51));

  // Rank 0 has no rows, and the last cut falls within a tile.
  put_random(sh, "x", 245);
  const json tiled =
      check_as_one(sh, 3, "spmv gen:random:49 --tile 5 --x - <x", "$tested --split 0,108").report;
  CHECK(tiled.at("split") == json{0, 108});

  check_as_one(sh, 4, "spmv gen:two-region:300 --tile 7 --transpose", "--places 3 --trace t");
  CHECK(has(sh.get("t"), "traceEvents"));
}

TEST_CASE("processes multiply a file's matrix as one does", "[CLI-24]") {
  const shell sh;
  put_random(sh, "x", 3);
  check_as_one(sh, 4, "spmv - --x x <a.mtx", "$tested");

  write_matrix_market(sh / "wide.mtx", generate_matrix<double>("gen:random:90", 0, 37));
  put_random(sh, "x", 74);
  const json transposed =
      check_as_one(sh, 3, "spmv wide.mtx --tile 2 --transpose --x x", "$tested --split 5,170")
          .report;
  CHECK(transposed.at("split") == json{5, 170});
}

TEST_CASE("processes solve as one does", "[CLI-25]") {
  const shell sh;
  put_random(sh, "b", 192);
  const joint_run solved = check_as_one(sh, 2, "solve gen:fem3:4 --rhs b", "$tested --rebalance");
  CHECK(solved.report.at("converged") == true);

  write_matrix_market(sh / "p.mtx", generate_matrix<double>("gen:poisson5:8"));
  const joint_run cut_short = check_as_one(
      sh, 3, "solve p.mtx --tile 3 --rhs b --preconditioner none --max-iterations 9", "$tested");
  CHECK(cut_short.ended.status == 1);

  put_random(sh, "modes", 400);
  check_as_one(sh, 3, "solve gen:poisson5:20 --near-null-space modes --block-size 2", "$tested");
  check_as_one(sh, 4, "solve gen:poisson7:5", "$tested --split 7,7,100");

  // The mirror image of the first odd entry is on another rank, and so is the zero diagonal entry.
  sh.put("odd.mtx",
         "%%MatrixMarket matrix coordinate real general\n4 4 4\n1 1 1\n2 2 1\n2 4 5\n4 2 6\n");
  const joint_run odd = check_as_one(sh, 4, "solve odd.mtx --method cg", "--split 1,2,3");
  CHECK(has(odd.ended.err, "entry (2, 4) is 5 and entry (4, 2) is 6"));
  CHECK(has(odd.ended.err, "row 4 is zero"));
  // Here both are on rank 1.
  check_as_one(sh, 2, "solve odd.mtx --method cg", "--split 1");
}

TEST_CASE("processes have every method and preconditioner", "[CLI-25]") {
  const shell sh;
  for (const auto& [method, preconditioner] : {std::pair("minres", "amg"),
                                               {"gmres", "amg"},
                                               {"bicgstab", "amg"},
                                               {"minres", "jacobi"},
                                               {"gmres", "none"},
                                               {"bicgstab", "jacobi"}}) {
    const std::string solve =
        concat("solve gen:poisson7:7 --method ", method, " --preconditioner ", preconditioner);
    CHECK(check_as_one(sh, 2, solve, "$tested").report.at("converged") == true);
  }
}

TEST_CASE("processes solve several systems from a guess as one does", "[CLI-62]") {
  const shell sh;
  sh.put("a", "%%MatrixMarket matrix coordinate real general\n3 3 4\n1 1 1\n2 3 5\n3 2 6\n3 1 2\n");
  write_matrix_market(sh / "b", random_values<double>(6, 1), 2);
  put_random(sh, "x", 3);
  CHECK(check_as_one(sh, 2, "solve a --rhs b --x0 x", "$tested").report.at("converged") == true);
}

}  // namespace
}  // namespace sharded::test
