#include <sharded/io/matrix_market.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"

#include <sstream>
#include <string>
#include <vector>

namespace sharded::test::banners {
namespace {

std::vector<double> read_after(const std::string& heading) {
  std::istringstream in(heading + "\n2\n7\n8\n");
  return read_vector<double>(in, "x.mtx");
}

TEST_CASE("a banner that is out of place does not pass for a comment", "[IO-15][IO-19]") {
  const std::string banner = "%%MatrixMarket vector array real general";
  CHECK(read_after(banner) == std::vector<double>{7, 8});
  CHECK(read_after("% not in MatrixMarket form\n%%") == std::vector<double>{2, 7, 8});

  const auto check_damaged = [](const std::string& heading, std::string_view line) {
    check_throws(error_code::bad_input, {line, "banner; make it the first line"},
                 [&] { read_after(heading); });
  };
  check_damaged("% title\n" + banner, "x.mtx, line 2:");
  check_damaged("# title\n\n %matrixmarket vector array real general", "x.mtx, line 3:");
  check_damaged("%" + banner, "x.mtx, line 1:");
  check_damaged("%%MatrixMarket\xC2\xA0vector array real general", "x.mtx, line 1:");
}

}  // namespace
}  // namespace sharded::test::banners
