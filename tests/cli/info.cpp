#include <sharded/detail/core/checks.hpp>
#include <sharded/io/matrix_market.hpp>

#include "tests/cli/shell.hpp"
#include "tests/property/multigrid_support.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/settings.hpp"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

namespace sharded::test::matrix_info {
namespace {

using detail::concat;
using nlohmann::json;

/// Writes the file `m`. The text is a size line and entries, with semicolons for line ends.
void put_matrix(const shell& sh, std::string text) {
  std::ranges::replace(text, ';', '\n');
  sh.put("m", concat("%%MatrixMarket matrix coordinate real general\n", text, "\n"));
}

json facts_of(const shell& sh, const std::string& text) {
  put_matrix(sh, text);
  return json::parse(sh.output("sharded info m --json"));
}

/// The text report on one line, with single spaces.
std::string words_of(const shell& sh, std::string_view arguments = "m") {
  return sh.output(concat("sharded info ", arguments, " >report && tr -s '\\n ' ' ' <report"));
}

std::size_t longest_line(const std::string& text) {
  std::istringstream lines(text);
  std::size_t longest = 0;
  for (std::string line; std::getline(lines, line);) {
    longest = std::max(longest, line.size());
  }
  return longest;
}

TEST_CASE("info counts what a matrix holds", "[CLI-100]") {
  const shell sh;
  const json facts = facts_of(sh, "5 6 8;1 1 -8;1 2 0;1 3 0.5;1 5 1;2 2 2;2 3 inf;4 1 nan;5 5 3");
  CHECK((facts.at("rows") == 5 && facts.at("cols") == 6 && facts.at("nnz") == 8));
  CHECK(facts.at("row_lengths") == json{{"min", 0}, {"median", 1}, {"mean", 1.6}, {"max", 4}});
  CHECK((facts.at("empty_rows") == 1 && facts.at("empty_cols") == 2));
  CHECK((facts.at("stored_zeros") == 1 && facts.at("non_finite") == 2));
  CHECK((facts.at("min_magnitude") == 0.5 && facts.at("max_magnitude") == 8));
  CHECK((facts.at("symmetric") == false && facts.at("solve").is_null()));
  const std::string text = words_of(sh, "- <m");
  CAPTURE(text);
  for (const char* part :
       {"5 x 6, 8 nonzeros", "0 to 4 nonzeros per row, median 1, mean 1.6", "1 row and 2 columns",
        "from 0.5 to 8; 1 stored zero; 2 not finite: entry (2, 3) is inf",
        "would refuse the matrix, because it is not square"}) {
    CHECK(has(text, part));
  }
  CHECK(has(words_of(sh, "gen:poisson5:10 $tested"), "100 x 100, 460 nonzeros"));
  sh.check_fails(2, "sharded info absent.mtx", {"absent.mtx"});
  sh.check_fails(2, "sharded info ''", {"empty"});
}

TEST_CASE("info describes a matrix with nothing in it", "[CLI-100]") {
  const shell sh;
  const auto [rows, cols] =
      GENERATE(std::pair(0, 0), std::pair(0, 3), std::pair(3, 0), std::pair(3, 3));
  const json facts = facts_of(sh, concat(rows, " ", cols, " 0"));
  CHECK((facts.at("empty_rows") == rows && facts.at("empty_cols") == cols));
  CHECK(facts.at("row_lengths").at("mean") == 0);
  CHECK(facts.at("diagonal").at("missing") == std::min(rows, cols));
  CHECK(has(words_of(sh), concat(rows, " x ", cols, ", 0 nonzeros")));
}

TEST_CASE("info tells the symmetry of the pattern from that of the values", "[CLI-101]") {
  const shell sh;
  const auto check = [&](std::string_view entries, bool in_pattern, bool in_values,
                         std::string_view words) {
    CAPTURE(entries);
    const json facts = facts_of(sh, concat("2 2 ", entries, ";1 1 4;2 2 4"));
    CHECK(facts.at("pattern_symmetric") == in_pattern);
    CHECK(facts.at("unmirrored_entries") == (in_pattern ? 0 : 1));
    CHECK(facts.at("symmetric") == in_values);
    CHECK(json::parse(sh.output("sharded solve m --json")).at("symmetric") == in_values);
    CHECK(has(words_of(sh), words));
  };
  check("4;1 2 1;2 1 1.0000000000000002", true, true, "symmetric in pattern and in values");
  check("4;1 2 1;2 1 2", true, false, "not in values: entry (1, 2) is 1 and entry (2, 1) is 2");
  check("3;2 1 0", false, true, "symmetric in values, but not in the stored pattern");
  check("3;2 1 1", false, false, "not symmetric in pattern (1 nonzero with no mirror image)");
}

TEST_CASE("info describes the diagonal", "[CLI-101]") {
  const shell sh;
  // The first row is dominant but for rounding, the second strictly, and the third is not.
  const json facts =
      facts_of(sh, "7 7 10;1 1 0.3;1 2 -0.1;1 3 0.2;2 2 -2;2 1 1;3 3 1;3 1 -2;4 4 0;5 1 1;6 6 nan");
  CHECK(facts.at("diagonal") == json{{"positive", 2},
                                     {"negative", 1},
                                     {"zero", 1},
                                     {"missing", 2},
                                     {"nan", 1},
                                     {"dominant_rows", 2},
                                     {"strictly_dominant_rows", 1}});
  CHECK(has(words_of(sh),
            "2 positive, 1 negative, 1 zero, 2 missing, 1 NaN; dominant in 2 rows, strictly in 1"));
  CHECK(has(words_of(sh, "gen:poisson5:5"), "25 positive; dominant in every row, strictly in 16"));
}

TEST_CASE("info draws the pattern", "[CLI-102]") {
  const shell sh;
  CHECK(has(sh.output("sharded info a.mtx"),
            "pattern  +------+\n         |##  ##|\n         |  ##  |\n         +------+\n"));
  CHECK(has(sh.output("LC_ALL=C.UTF-8 sharded info a.mtx"), "│██  ██│\n"));

  // A lone entry shows beside a full cell, and in a cell that the matrix's edge cuts short.
  std::string entries = "4 1001 52;4 1001 1";
  for (int column = 1; column <= 51; ++column) {
    entries += concat(";1 ", column, " 1");
  }
  const json pattern = facts_of(sh, entries).at("pattern");
  CHECK((pattern.at("cell_rows") == 1 && pattern.at("cell_cols") == 51));
  CHECK((pattern.at("counts").at(0).at(0) == 51 && pattern.at("counts").at(3).at(19) == 1));
  const std::string text = sh.output("sharded info m");
  CAPTURE(text);
  const std::string blank(38, ' ');
  CHECK((has(text, concat("|##", blank, "|")) && has(text, concat("|", blank, "..|"))));
  CHECK(std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
}

TEST_CASE("info fits a narrow terminal", "[CLI-102]") {
  const shell sh;
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  std::array<char, 4096> buffer{};
  REQUIRE(unlockpt(terminal) == 0);
  REQUIRE(ptsname_r(terminal, buffer.data(), buffer.size()) == 0);
  const int keep_open = open(buffer.data(), O_RDWR | O_NOCTTY);
  winsize size{};
  size.ws_col = 40;
  REQUIRE(ioctl(terminal, TIOCSWINSZ, &size) == 0);
  CHECK(sh.output(concat("(TERM=xterm sharded info gen:poisson5:30 && echo END) >", buffer.data()))
            .empty());
  std::string shown;
  pollfd ready{.fd = terminal, .events = POLLIN, .revents = 0};
  while (!has(shown, "END") && poll(&ready, 1, 5000) == 1) {
    const ssize_t count = read(terminal, buffer.data(), buffer.size());
    REQUIRE(count > 0);
    shown.append(buffer.data(), static_cast<std::size_t>(count));
  }
  close(keep_open);
  close(terminal);
  std::erase(shown, '\r');
  CAPTURE(shown);
  CHECK((has(shown, "|##") && has(shown, "Jacobi") && !has(shown, "\x1B")));
  CHECK(longest_line(shown) <= size.ws_col);
}

/// Checks that info names this choice, for this reason, and that a real solve begins with it.
void check_choice(const shell& sh, std::string_view matrix, const std::string& method,
                  const std::string& preconditioner, std::string_view reason,
                  std::string_view solve_flags = "") {
  CAPTURE(matrix, reason);
  // The simulator would be slow on the matrices that are large enough for multigrid.
  const std::string arguments = concat(matrix, on_sim() ? " --backend cpu" : " $tested");
  const json foreseen =
      json::parse(sh.output(concat("sharded info --json ", arguments))).at("solve");
  CHECK(foreseen.at("method") == method);
  CHECK(foreseen.at("preconditioner") == preconditioner);
  CHECK(foreseen.at("can_start") == true);
  CHECK(has(words_of(sh, arguments), reason));

  const json solved =
      json::parse(sh.output(concat("sharded solve --json ", arguments, " ", solve_flags)));
  CHECK(solved.at("iterations") > 0);
  const json& failed = solved.at("failed_attempts");
  CHECK((failed.empty() ? solved : failed.front()).at("method") == method);
  const bool began_with_multigrid = failed.empty()
                                        ? solved.at("preconditioner") == "amg"
                                        : failed.front().at("used_multigrid").get<bool>();
  CHECK(began_with_multigrid == (preconditioner == "amg"));
  CHECK(foreseen.value("level_list", json()) == solved.value("level_list", json()));
}

TEST_CASE("info names what solve begins with, on small matrices", "[CLI-103]") {
  const shell sh;
  check_choice(sh, "gen:poisson5:20", "cg", "jacobi", "only for a large matrix");
  put_matrix(sh, "2 2 4;1 1 2;1 2 1;2 1 1;2 2 -3");
  check_choice(sh, "m", "minres", "jacobi", "a diagonal with both signs shows");
  put_matrix(sh, "2 2 3;1 1 2;1 2 1;2 1 1");
  check_choice(sh, "m", "minres", "jacobi", "a zero on the diagonal shows");
  // Only an iteration shows that this one is indefinite.
  put_matrix(sh, "2 2 4;1 1 1;1 2 5;2 1 5;2 2 2");
  check_choice(sh, "m", "cg", "jacobi", "would start with CG and the Jacobi preconditioner");
  put_matrix(sh, "2 2 3;1 1 2;1 2 1;2 2 3");
  check_choice(sh, "m", "bicgstab", "jacobi", "because the matrix is not symmetric");
  put_matrix(sh, "2 2 1;1 1 2");
  check_choice(sh, "m", "cg", "jacobi", "singular, because it has an empty row or column");
}

TEST_CASE("info names what solve begins with, on large matrices", "[CLI-103]") {
  const shell sh;
  constexpr std::size_t side = 150;
  check_choice(sh, concat("gen:poisson5:", side), "cg", "amg",
               "multigrid, because the matrix is large");
  write_matrix_market(sh / "m", multigrid::flow_grid(side, 0.1));
  check_choice(sh, "m", "bicgstab", "amg", "because the matrix is not symmetric");

  host_csr<double> shifted = multigrid::grid(side);
  std::ranges::replace(shifted.values, 4.0, 5.0);
  write_matrix_market(sh / "m", shifted);
  check_choice(sh, "m", "cg", "jacobi", "in which most rows sum to nearly zero");

  write_matrix_market(sh / "m", neumann_grid<double>(side));
  write_matrix_market(sh / "b", nearly_balanced<double>(side * side, 0));
  check_choice(sh, "m", "cg", "amg", "singular, because every row sums to zero", "--rhs b");
}

TEST_CASE("info says when solve would not begin", "[CLI-103]") {
  const shell sh;
  CHECK(facts_of(sh, "2 2 2;1 1 nan;2 2 1").at("solve").at("can_start") == false);
  CHECK(has(words_of(sh), "would stop at once, because the matrix contains a NaN"));
  const json solved = json::parse(sh.run("sharded solve m --json").out);
  CHECK((solved.at("reason") == "non_finite" && solved.at("iterations") == 0));
}

TEST_CASE("the help explains its terms and fits a terminal", "[CLI-104]") {
  const shell sh;
  CHECK(longest_line(sh.output("sharded --help")) <= 80);
  for (const std::string command : {"info", "spmv", "solve"}) {
    const std::string help = sh.output("sharded " + command + " --help");
    CAPTURE(help);
    CHECK(longest_line(help) <= 80);
    for (const char* part : {"A place is", "shard,", ".npz", ".tar.gz", "gen:poisson7"}) {
      CHECK(has(help, part));
    }
    CHECK(has(help, ".npy") == (command != "info"));
  }
}

TEST_CASE("messages speak of what the user typed", "[CLI-106]") {
  const shell sh;
  put_matrix(sh, "1 1 1;0 1 1");
  sh.put("x", "1\n1x\n1\n");
  sh.check_fails(2, "sharded info m", {"sharded: m, line 3: "});
  sh.check_fails(2, "sharded spmv a.mtx --x x", {"sharded: x, line 2: "});
  sh.check_fails(2, "sharded info gen:grid:3", {"sharded: 'gen:grid:3' is not a generator"});
  for (const std::string flags : {"--tile", "--tile 1 --tile 2"}) {
    sh.check_fails(2, "sharded spmv a.mtx " + flags, {"--tile: give this option once, with one"});
  }
}

}  // namespace
}  // namespace sharded::test::matrix_info
