#include <sharded/detail/core/checks.hpp>
#include <sharded/io/generators.hpp>
#include <sharded/io/matrix_market.hpp>

#include "spec/model/cg.hpp"
#include "tests/cli/shell.hpp"
#include "tests/property/multigrid_support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/settings.hpp"

#include <nlohmann/json.hpp>

namespace sharded::test {
namespace {

using detail::concat;
using nlohmann::json;

/// A shell line that solves the 2 x 2 matrix with these values, listed by columns.
std::string solve_dense(std::string_view values, std::string_view flags = "") {
  return concat("(echo '%%MatrixMarket matrix array real general'; echo 2 2; printf '%s\\n' ",
                values, ") | sharded solve - ", flags);
}

TEST_CASE("solve reports the model's solution", "[CLI-18]") {
  const shell sh;
  const host_csr<double> A = generate_matrix<double>("gen:fem3:3");
  const auto check_solve = [&](std::string_view flags, const std::vector<double>& b,
                               const model::cg_settings<double>& settings) {
    const outcome run = sh.run(concat("sharded solve gen:fem3:3 --json --out x ", flags));
    const json result = json::parse(run.out);
    const auto expected = model::cg(A, b, std::vector<double>(A.rows), settings);
    const bool converged = expected.attained <= settings.tolerance;
    CHECK(read_vector<double>(sh / "x") == expected.x);
    CHECK(result.at("iterations") == expected.iterations());
    CHECK(result.at("history") == expected.history);
    CHECK(result.at("relative_residual") == expected.residual);
    CHECK(result.at("scaled_residual") == expected.scaled_residual);
    CHECK(result.at("attained_tolerance") == expected.attained);
    CHECK(result.at("converged") == converged);
    CHECK(run.status == (converged ? 0 : 1));
    CHECK((result.at("rows") == A.rows && result.at("cols") == A.cols &&
           result.at("nnz") == A.nnz()));
  };
  const std::vector<double> b = random_values<double>(A.rows, 1);
  write_matrix_market(sh / "b", b);
  check_solve("$tested", model::spmv(A, std::vector(A.cols, 1.0)), {model::jacobi(A)});
  check_solve("--rhs b --tol 1e-3 --preconditioner none", b, {.tolerance = 1e-3});
  check_solve("--rhs - --max-iterations 2 <b", b, {model::jacobi(A), 1e-8, 2});
}

TEST_CASE("a solution depends on nothing but the system", "[CLI-19]") {
  const shell sh;
  write_matrix_market(sh / "b", random_values<double>(5832, 1));
  json result;
  const auto solve = [&](std::string_view flags) {
    std::filesystem::remove(sh / "x");
    result = json::parse(sh.output(concat("sharded solve gen:poisson7:18 --json --out x ", flags)));
    return concat(result.at("iterations"), result.at("digest"), sh.get("x"));
  };
  const std::string first = solve("--rhs b --places 1");
  for (const std::string& flags :
       {concat("$tested --rebalance"), concat("--places 3 --seed 0"), concat("--places 8 --seed 5"),
        concat("--split 0,997 --backend ", to_string(settings().backend))}) {
    CHECK(solve("--rhs b " + flags) == first);
  }
  // Only modelled times are sure to move a cut.
  CHECK(solve("--rhs b --backend sim --split 1 --rebalance") == first);
  CHECK(result.at("split").at(0) > 1);
  CHECK(solve("") != first);
}

TEST_CASE("a failed solve names its cause", "[CLI-20]") {
  const shell sh;
  sh.put("b", "1\n0\n");
  const auto check_ends = [&](std::string_view values, std::string_view reason,
                              std::string_view words, std::string_view flags = "") {
    const outcome run = sh.run(solve_dense(values, concat("--rhs b --json ", flags)));
    CAPTURE(values, run.err);
    CHECK(run.status == 1);
    CHECK(has(run.err, words));
    CHECK(json::parse(run.out).at("reason") == std::string(reason));
    CHECK(json::parse(run.out).at("converged") == false);
  };
  check_ends("2 1 1 0", "zero_diagonal", "row 2 is zero or missing", "--method cg");
  check_ends("1 2 2 1", "indefinite", "positive definite", "--method cg");
  check_ends("0 -1 1 0", "alpha_breakdown", "try --method gmres", "--method bicgstab");
  check_ends("0 -1 1 0", "stagnation", "raise --restart", "--method gmres --restart 1");
  check_ends("1 1 2 2", "stagnation", "may be singular");
  check_ends("1 nan nan 1", "non_finite", "not finite");
  check_ends("2 1 1 3", "max_iterations", "--max-iterations", "--max-iterations 1");
  check_ends("7 3 3 11", "stagnation", "--tol", "--tol 1e-30");
  CHECK(has(sh.run(solve_dense("1 inf inf 1", "--json")).out, R"("relative_residual":"nan")"));
  check_ends("0 0 0 1", "zero_diagonal", "row 1 is zero and its b is not");

  sh.check_fails(2, "sharded solve a.mtx", {"2 x 3", "not square"});
  sh.check_fails(2, "sharded solve gen:poisson5:2 --rhs b", {"--rhs", "2 values", "4 rows"});
  sh.check_fails(2, "sharded solve - --rhs -", {"--rhs", "both"});
  sh.check_fails(2, solve_dense("2 1 1 3", "--rhs b --out b"), {"also an input"});
  for (const std::string_view flags :
       {"--tol -1", "--atol -1", "--norm max", "--tol nan", "--tol 1e-8x", "--max-iterations -1",
        "--preconditioner ilu", "--method lu", "--restart 0", "--restart 5 --method cg",
        "--transpose"}) {
    sh.check_fails(2, solve_dense("2 1 1 3", flags), {flags.substr(0, flags.find(' '))});
  }
  CHECK(has(sh.output(solve_dense("2 1 1 3", "--rhs b --tile 1")), "result   converged"));
}

TEST_CASE("solve judges both residuals, unless told otherwise", "[CLI-40]") {
  const shell sh;
  sh.put("b", "1e30\n0\n");
  const auto solution = [&](std::string_view flags) {
    CHECK(has(sh.output(solve_dense("1e30 -1 -1 1", concat("--rhs b --out x ", flags))),
              "\nscaled "));
    return read_vector<double>(sh / "x");
  };
  CHECK(std::abs(solution("").back() - 1) < 1e-15);
  CHECK(solution("--norm plain") == std::vector<double>{1, 0});
  CHECK(solution("--atol 1e31") == std::vector<double>{0, 0});
}

TEST_CASE("solve names a tolerance that can be reached", "[CLI-41]") {
  const shell sh;
  write_matrix_market(sh / "a", neumann_grid<double>(16));
  write_matrix_market(sh / "b", nearly_balanced<double>(256, 1e-7));
  const outcome run = sh.run("sharded solve a --rhs b --out x");
  CHECK(run.status == 1);
  CHECK((has(run.err, "cannot be reached") && has(run.err, "singular") && has(run.err, "best")));
  CHECK(std::ranges::max(read_vector<double>(sh / "x")) < 10);
  const std::string advice = run.err.substr(run.err.find("--tol "), 11);
  CHECK(std::stod(advice.substr(6)) < 1e-6);
  CHECK(has(sh.output("sharded solve a --rhs b " + advice), "result   converged"));
}

TEST_CASE("without --rhs, solve knows the error", "[CLI-42]") {
  const shell sh;
  const json result =
      json::parse(sh.output("sharded solve gen:poisson5:9 --tol 0.01 --json --out x"));
  const auto [least, most] = std::ranges::minmax(read_vector<double>(sh / "x"));
  CHECK(result.at("error") == std::max(1 - least, most - 1));
  CHECK(has(sh.output("sharded solve gen:poisson5:9"), "\nerror "));
  CHECK_FALSE(
      json::parse(sh.output("sharded solve gen:poisson5:9 --rhs x --json")).contains("error"));
  for (const std::string_view singular : {"1 -1 -1 1", "0.30000000000000004 -0.3 -0.3 0.3"}) {
    CHECK(has(sh.run(solve_dense(singular)).err,
              "A times ones, is zero; give a right-hand side with --rhs"));
  }
}

TEST_CASE("a solve that fails before it iterates leaves --out alone", "[CLI-43]") {
  const shell sh;
  sh.put("x", "precious");
  for (const std::string_view values : {"2 1 1 0", "1 nan nan 1", "1 0 0 -1"}) {
    CHECK(sh.run(solve_dense(values, "--method cg --out x")).status == 1);
    CHECK(sh.get("x") == "precious");
  }
}

TEST_CASE("solve says when the matrix is not symmetric", "[CLI-21]") {
  const shell sh;
  const outcome run = sh.run(solve_dense("4 0 0.001 4", "--method cg --json"));
  CHECK(has(run.err, "not symmetric"));
  CHECK(has(run.err, "entry (1, 2) is 0.001 and entry (2, 1) is 0"));
  CHECK(json::parse(run.out).at("symmetric") == false);
  CHECK(json::parse(sh.output(solve_dense("4 1 1 4", "--json"))).at("symmetric") == true);
  for (const std::string_view rounded : {"2 -1.0000000000000002 -1 2", "2 1e-17 0 2"}) {
    CHECK(json::parse(sh.output(solve_dense(rounded, "--json"))).at("symmetric") == true);
  }
  for (const std::string_view skewed : {"2 -1.000001 -1 2", "2e-20 1e-21 0 2e-20", "1e30 1 2 3"}) {
    CHECK(has(sh.run(solve_dense(skewed, "--method minres")).err, "not symmetric"));
  }
  sh.put("b", "1\n0\n");
  CHECK(has(sh.run(solve_dense("1 -1 1 1", "--method cg --rhs b")).err,
            "reached; the matrix is not symmetric"));
}

TEST_CASE("solve chooses a method, or takes one", "[CLI-61]") {
  const shell sh;
  const host_csr<double> A = windy_grid<double>(7);
  const std::vector<double> b = random_values<double>(A.rows, 1);
  write_matrix_market(sh / "a", A);
  write_matrix_market(sh / "b", b);
  const auto check = [&](std::string_view flags, const solve_options<double>& options) {
    const json report =
        json::parse(sh.output(concat("sharded solve a --rhs b --json --out x ", flags)));
    const auto [result, x] = solved(place_group::cpu(1), A, b, options);
    CHECK(report.at("method") == std::string(to_string(result.method)));
    CHECK(report.at("iterations") == result.iterations);
    CHECK(read_vector<double>(sh / "x") == x);
  };
  check("$tested --preconditioner auto", {});
  check("--method gmres --restart 7", {.restart = 7, .method = solver_method::gmres});
  CHECK(has(sh.output("sharded solve a"), "method   BiCGSTAB, "));

  sh.put("b", "1\n0\n");
  CHECK(
      has(sh.output(solve_dense("1 2 2 1", "--rhs b")), "method   MINRES after CG (indefinite), "));
  CHECK(json::parse(sh.output(solve_dense("1 2 2 1", "--rhs b --json"))).at("failed_attempts") ==
        json::parse(R"([{"method": "cg", "reason": "indefinite", "iterations": 1,
                         "used_multigrid": false}])"));
}

TEST_CASE("solve shows its multigrid, and takes modes", "[CLI-63]") {
  const shell sh;
  const multigrid::structure beam = multigrid::truss(20, 3, 1);
  const std::size_t rows = beam.stiffness.rows;
  const std::vector<double> modes = rigid_body_modes(beam.coordinates, 3);
  const std::vector<double> b = random_values<double>(rows, 1);
  write_matrix_market(sh / "a", beam.stiffness);
  write_matrix_market(sh / "b", b);
  write_matrix_market(sh / "modes", modes, 6);
  const json report = json::parse(sh.output(
      "sharded solve a --rhs b --near-null-space modes --block-size 3 --json --out x $tested"));
  const auto [result, x] =
      solved(place_group::cpu(1), beam.stiffness, b, {.multigrid = {modes, 3}});
  const amg_summary summary = result.multigrid.value_or(amg_summary());
  CHECK(read_vector<double>(sh / "x") == x);
  CHECK((report.at("preconditioner") == "amg" && report.at("levels") == 2));
  CHECK(report.at("operator_complexity") == summary.operator_complexity());
  CHECK(report.at("level_list").at(1).at("rows") == summary.levels.at(1).rows);

  const std::string on_cpu = "sharded solve gen:poisson5:20 --backend cpu ";
  const json timed = json::parse(sh.output(on_cpu + "--preconditioner amg --json"));
  CHECK((timed.at("setup_seconds") > 0 && timed.at("solve_seconds") > 0));
  const std::string text = sh.output(on_cpu + "--preconditioner amg");
  CHECK((has(text, "2 levels in float, operator complexity 1.") && has(text, "\nset-up ")));
  const json small = json::parse(sh.output(on_cpu + "--json"));
  CHECK((small.at("preconditioner") == "jacobi" && !small.contains("levels")));

  sh.check_fails(2, "sharded solve a --block-size 7", {"--block-size", "540 rows"});
  sh.check_fails(2, "sharded solve a --block-size 3 --preconditioner none", {"for multigrid"});
  sh.check_fails(2, on_cpu + "--near-null-space modes", {"--near-null-space", "400 rows"});
  sh.check_fails(2, "sharded solve a --near-null-space modes --out modes", {"also an input"});
}

TEST_CASE("solve takes a guess, and several right-hand sides", "[CLI-62][IO-34]") {
  const shell sh;
  const auto solve = [&](std::string_view flags) {
    return json::parse(sh.output(solve_dense("2 1 1 2", concat("--json ", flags))));
  };
  sh.put("ones", "1\n1\n");
  CHECK(solve("--x0 ones").at("iterations") == 0);
  write_matrix_market(sh / "b", std::vector<double>{3, 0, 1, 3, 0, -1}, 3);
  const json all = solve("--rhs b --x0 ones --out x");
  CHECK((all.at("columns") == 3 && all.at("converged") == true));
  CHECK((all.at("solves")[0].at("iterations") == 0 &&
         all.at("solves")[1].at("reason") == "zero_rhs"));
  const std::vector<std::vector<double>> x = read_vectors<double>(sh / "x");
  REQUIRE(x.size() == 3);
  CHECK((x[0] == std::vector<double>{1, 1} && x[1] == std::vector<double>{0, 0}));
  CHECK(relative_error(x[2], {1, -1}) < 1e-14);
  CHECK(solve("--rhs b --x0 x").at("solves")[2].at("iterations") == 0);

  write_matrix_market(sh / "row", std::vector<double>{3, 3}, 2);
  CHECK(solve("--rhs row").at("columns") == 1);
  CHECK(read_vectors<double>(sh / "row", {.expected_length = 1}).size() == 2);

  const outcome partly = sh.run(solve_dense("1 1 1 1", "--rhs b"));
  CHECK((partly.status == 1 && has(partly.err, "column 3: ") && !has(partly.err, "column 1: ")));
  CHECK(has(partly.out, "     2  CG                 0  0.000e+00  0.000e+00  zero_rhs\n"));
  sh.check_fails(2, solve_dense("2 1 1 2", "--x0 b"), {"--x0", "3 columns and b has 1"});
  sh.check_fails(2, "sharded solve gen:poisson5:2 --x0 ones", {"--x0", "2 values", "4 rows"});
  sh.check_fails(2, "sharded solve gen:poisson5:2 --rhs b", {"--rhs", "2 x 3", "4 rows"});
  sh.check_fails(2, solve_dense("2 1 1 2", "--x0 ones --out ones"), {"also an input"});
  sh.check_fails(2, solve_dense("2 1 1 2", "--x0 -"), {"--x0", "both"});
}

TEST_CASE("solve plots its convergence", "[CLI-22]") {
  const shell sh;
  // The residuals are 1, 0.01 and then that of rounding.
  const std::string line = "printf '1\\n0\\n' >b; " + solve_dense("1 0.01 0.01 1", "--rhs b");
  const std::string text = sh.output(line);
  CAPTURE(text);
  CHECK(has(text, "  1e+00 |*\n  1e-02 | *\n  1e-04 |\n"));
  CHECK(has(text, "|  *\n         0 2 iterations\n"));
  CHECK(has(sh.output("export LC_ALL=C.UTF-8; " + line), "1e+00 │•\n"));
}

}  // namespace
}  // namespace sharded::test
