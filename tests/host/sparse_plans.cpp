#include <sharded/cusparse/known_faults.hpp>
#include <sharded/cusparse/workarounds.hpp>
#include <sharded/sparse/native/row_lists.hpp>
#include <sharded/sparse/native/strips.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/matrices.hpp"
#include "tests/support/property.hpp"

#include <algorithm>

// The parts of the GPU's plans that the host works out.
namespace sharded::test {
namespace {

using namespace detail::native;

TEST_CASE("strips visit each block once", "[BITS-6]") {
  int in_strips = 0;
  check_property([&in_strips] {
    const std::size_t plane = draw(0, 60'000);
    const std::size_t rows = draw(1, 500'000);
    const std::size_t block_rows = 16 * draw(1, 2);
    const block_order order = order_blocks(rows, block_rows, plane, 64 * draw(1, 4));
    in_strips += order.planes > 1 ? 1 : 0;
    std::vector<int> visits((rows + block_rows - 1) / block_rows);
    for (std::uint32_t turn = 0; turn < order.turns(); ++turn) {
      if (const std::size_t block = order.block(turn); block < visits.size()) {
        ++visits[block];
      }
    }
    PROPERTY_ASSERT(std::ranges::count(visits, 1) == std::ssize(visits));
  });
  CHECK(in_strips > 0);
  CHECK(plane_rows_of({2000, 1000, 2000, 2010, 0}) == 1000);
  CHECK(plane_rows_of({2000, 1000, 3000, 2500, 0}) == 0);
}

TEST_CASE("the lists hold each entry of a long row once", "[BITS-6]") {
  std::vector<std::int64_t> offsets = offsets_of({7, 32, 33, 256, 257, 1024, 2050});
  offsets.erase(offsets.begin());
  const row_lists lists = list_rows(offsets);
  std::vector<std::vector<int>> runs;
  runs.reserve(lists.runs.size());
  for (const entry_run& run : lists.runs) {
    runs.push_back({run.first, run.length, run.target});
  }
  CHECK(runs == std::vector<std::vector<int>>{{578, 1024, 4},
                                              {1602, 1024, ~0},
                                              {2626, 1024, ~1},
                                              {321, 257, 3},
                                              {65, 256, 2},
                                              {32, 33, 1},
                                              {3650, 2, ~2}});
  CHECK(lists.warp_runs == 4);
  REQUIRE(lists.long_rows.size() == 1);
  CHECK((lists.long_rows[0].row == 5 && lists.long_rows[0].chunks == 3 && lists.partials == 3));
}

TEST_CASE("cuSPARSE's faults end with the releases that fixed them", "[VEND-5]") {
  using detail::vendor::faults_of;
  using detail::vendor::known_faults;
  CHECK(faults_of({12, 5, 8}) == known_faults{true, true, true, true, true, true, true});
  CHECK(faults_of({12, 6, 2}) == known_faults{false, true, true, true, true, true, true});
  CHECK(faults_of({12, 6, 3}) == known_faults{false, false, false, true, true, true, true});
  CHECK(faults_of({12, 7, 2}) == known_faults{false, false, true, false, false, true, false});
  CHECK(faults_of({13, 0, 0}) == known_faults{false, false, true, false, false, false, false});
}

TEST_CASE("cuSPARSE is spared just what its version gets wrong", "[VEND-5]") {
  using namespace detail::vendor;
  using detail::product_shape;
  constexpr shard_size usual{10, 10, 30};
  constexpr std::size_t fullest = 1'610'612'736;
  constexpr product_shape column{1, 1, 1};
  constexpr product_shape block{4, 4, 4};
  const std::vector<library_version> releases{
      {12, 5, 8}, {12, 6, 2}, {12, 6, 3}, {12, 7, 2}, {12, 7, 3}};
  for (std::size_t release = 0; release < releases.size(); ++release) {
    CAPTURE(release);
    const known_faults faults = faults_of(releases[release]);
    CHECK(within_its_reach(usual, column, faults));
    CHECK(within_its_reach({1, 1, 1}, block, faults));
    CHECK_FALSE(within_its_reach({10, 10, 0}, block, faults));
    CHECK_FALSE(within_its_reach(usual, {1, 2, 1}, faults));
    CHECK_FALSE(within_its_reach(usual, {1, 1, 2}, faults));
    CHECK(within_its_reach({1, 10, 5}, column, faults) == (release >= 2));
    CHECK(within_its_reach({10, 1, 5}, column, faults) == (release >= 2));
    for (const product_shape& shape : {column, block}) {
      CHECK(within_its_reach({fullest, 10, fullest}, shape, faults));
      CHECK(within_its_reach({fullest, 10, fullest + 1}, shape, faults) == (release >= 3));
    }
    CHECK(within_its_reach(usual, {65'535, 65'535, 65'535}, faults));
    CHECK(within_its_reach(usual, {65'536, 65'536, 65'536}, faults) == (release >= 4));
    CHECK(operand_alignment(column, faults) == (release >= 1 ? 1U : 16U));
    CHECK(operand_alignment(block, faults) == (release >= 3 ? 1U : 16U));
  }
}

}  // namespace
}  // namespace sharded::test
