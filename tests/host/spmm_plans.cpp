#include <sharded/io/generators.hpp>

#include "sparse/native/bricks.hpp"
#include "sparse/native/row_lists.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/matrices.hpp"
#include "tests/support/property.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>

// The steps of a GPU's plan for SpMM, run on the host.
namespace sharded::test {
namespace {

using namespace detail::native;

TEST_CASE("a divisor divides every number below 2^31", "[BITS-6]") {
  check_property([] {
    const std::size_t limit = std::size_t{1} << draw(0, 31);
    const auto by = static_cast<std::uint32_t>(draw(1, limit));
    const std::uint32_t top = INT32_MAX / by * by;
    for (const std::uint32_t number : {0U, by - 1, top == 0 ? 0 : top - 1, top, 0U + INT32_MAX}) {
      const divisor::result divided = divisor(by).divide(number);
      PROPERTY_ASSERT(divided.quotient == number / by && divided.remainder == number % by);
    }
  });
}

TEST_CASE("bricks and strips visit each row once", "[BITS-6]") {
  int in_strips = 0;
  int in_order = 0;
  check_property([&] {
    const auto plane = static_cast<std::uint32_t>(draw(0, 12'000));
    const auto line = static_cast<std::uint32_t>(draw(0, 2) == 0 ? plane : draw(0, 400));
    const std::size_t rows = draw(1, 200'000);
    const row_order order(rows, 4U << draw(0, 3), {.line = line, .plane = plane}, 64 * draw(1, 4));
    in_strips += order.strips() > 1 ? 1 : 0;
    in_order += order.strips() == 0 ? 1 : 0;
    std::vector<int> visits(rows);
    for (std::uint32_t turn = 0; turn < order.blocks() * row_order::block_warps; ++turn) {
      const row_span own = order.span(turn / row_order::block_warps, turn % row_order::block_warps);
      for (std::int32_t i = 0; i < own.count; ++i) {
        ++visits.at(own.first + static_cast<std::size_t>(i));
      }
    }
    PROPERTY_ASSERT(std::ranges::count(visits, 1) == std::ssize(visits));
  });
  CHECK((in_strips > 0 && in_order > 0));
}

grid_strides strides_of(std::string_view name) {
  const host_csr<float> matrix = generate_matrix<float>(name);
  const std::vector<std::int32_t> offsets(matrix.offsets.begin(), matrix.offsets.end());
  std::array<grid_strides, sample_strides::samples> found;
  for (std::size_t i = 0; i < found.size(); ++i) {
    sample_strides{matrix.rows, offsets.data(), matrix.colinds.data(), found.data()}(i);
  }
  return agreed_strides(found);
}

TEST_CASE("a grid's strides are measured from its columns", "[PLAN-6]") {
  CHECK(strides_of("gen:poisson5:50") == grid_strides{50, 50});
  CHECK(strides_of("gen:poisson7:21") == grid_strides{21, 441});
  CHECK(strides_of("gen:poisson27:20") == grid_strides{20, 400});
  CHECK(strides_of("gen:random:5000") == grid_strides{});
  CHECK(strides_of("gen:rmat:10") == grid_strides{});
}

struct listed_rows {
  list_counts ends{};
  std::vector<std::array<int, 4>> runs{};
  std::vector<long_row> long_rows{};
};

/// Every row starts from column 0, but for the last entry of the row `astray`.
listed_rows list_rows(const std::vector<std::size_t>& lengths, std::size_t astray = 0) {
  const std::vector<std::int64_t> wide = offsets_of(lengths);
  const std::vector<std::int32_t> offsets(wide.begin(), wide.end());
  std::vector<std::int32_t> colinds(static_cast<std::size_t>(offsets.back()));
  const auto joins_previous = std::make_unique<bool[]>(lengths.size());
  for (std::size_t row = 0; row < lengths.size(); ++row) {
    std::iota(colinds.begin() + offsets[row], colinds.begin() + offsets[row + 1], 0);
    colinds[static_cast<std::size_t>(offsets[row + 1] - 1)] += row == astray ? 1 : 0;
    mark_supernodes{offsets.data(), colinds.data(), joins_previous.get()}(row);
  }
  std::vector<list_counts> sections(1 + (lengths.size() / list_section::section_rows));
  list_section list{lengths.size(), offsets.data(), joins_previous.get(), sections.data()};
  const auto visit_backwards = [&] {
    for (std::size_t i = sections.size(); i-- != 0;) {
      list(i);
    }
  };
  visit_backwards();
  listed_rows listed{.ends = place_sections(sections)};
  std::vector<entry_run> runs(listed.ends.runs[list_counts::supernode_list]);
  listed.long_rows.resize(listed.ends.long_rows);
  list.runs = runs.data();
  list.long_rows = listed.long_rows.data();
  visit_backwards();
  for (const entry_run& run : runs) {
    listed.runs.push_back({run.first, run.length, run.target, run.rows});
  }
  return listed;
}

using runs = std::vector<std::array<int, 4>>;

TEST_CASE("the lists hold each entry of a long row once", "[BITS-6]") {
  const listed_rows listed = list_rows({32, 33, 256, 257, 1024, 2050});
  CHECK(listed.runs == runs{{578, 1024, 4, 1},
                            {1602, 1024, ~0, 1},
                            {2626, 1024, ~1, 1},
                            {321, 257, 3, 1},
                            {65, 256, 2, 1},
                            {32, 33, 1, 1},
                            {3650, 2, ~2, 1}});
  CHECK(listed.ends.runs[list_counts::first_subwarp_list - 1] == 4);
  CHECK((listed.ends.partials == 3 && listed.ends.entries == 3620));
  REQUIRE(listed.long_rows.size() == 1);
  CHECK((listed.long_rows[0].row == 5 && listed.long_rows[0].chunks == 3));
}

TEST_CASE("rows of supernodes are listed last, in threes, and within their sections", "[BITS-6]") {
  const listed_rows listed = list_rows({32, 32, 40, 40, 40, 40, 40, 40, 257, 257}, 7);
  CHECK(listed.ends.repeated_entries == 3 * 40);
  CHECK(listed.runs ==
        runs{{304, 257, 8, 1}, {561, 257, 9, 1}, {264, 40, 7, 1}, {64, 40, 2, 3}, {184, 40, 5, 2}});
  constexpr int border = list_section::section_rows;
  std::vector<std::size_t> lengths(border - 1, 1);
  lengths.insert(lengths.end(), {40, 40, 40});
  CHECK(list_rows(lengths).runs ==
        runs{{border - 1, 40, border - 1, 1}, {border + 39, 40, border, 2}});
}

}  // namespace
}  // namespace sharded::test
