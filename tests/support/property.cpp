#include "tests/support/property.hpp"

#include <sharded/detail/core/checks.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/settings.hpp"

#include <rapidcheck.h>

#include <algorithm>
#include <numeric>
#include <sstream>

namespace sharded::test {

void check_property(const std::function<void()>& property, int cases) {
  rc::detail::TestParams params;
  params.seed = settings().seed;
  params.maxSuccess = std::min(cases, settings().most_cases);
  const rc::detail::TestResult result =
      rc::detail::checkTestable([&property] { property(); }, rc::detail::TestMetadata{}, params);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  INFO(report.str() << "\nrepeat with --seed " << settings().seed);
  REQUIRE(result.is<rc::detail::SuccessResult>());
}

std::size_t draw(std::size_t low, std::size_t high) {
  // The range is drawn wider and clamped, which piles cases on both ends.
  const std::size_t span = high - low;
  const std::size_t margin = span / 16;
  const std::size_t wide =
      *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, span + (2 * margin) + 1));
  const std::size_t value = low + std::clamp(wide, margin, margin + span) - margin;
  RC_LOG() << "drew " << value << " from [" << low << ", " << high << "]\n";
  return value;
}

std::uint64_t draw_seed() {
  return *rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>()));
}

std::vector<std::size_t> draw_cuts(std::size_t total, std::size_t parts) {
  std::vector<std::size_t> cuts;
  for (std::size_t i = 1; i < parts; ++i) {
    cuts.push_back(!cuts.empty() && draw(0, 5) == 0 ? cuts.back() : draw(0, total));
  }
  std::ranges::sort(cuts);
  return cuts;
}

std::vector<std::size_t> draw_sizes(std::size_t total, std::size_t parts) {
  std::vector<std::size_t> sizes = draw_cuts(total, parts);
  sizes.push_back(total);
  std::adjacent_difference(sizes.begin(), sizes.end(), sizes.begin());
  return sizes;
}

void note(std::string_view line) {
  RC_LOG() << line << '\n';
}

void assert_in_property(bool holds, std::string_view expression, std::source_location where) {
  if (!holds) {
    RC_FAIL(detail::concat(where.file_name(), ":", where.line(), ": ", expression));
  }
}

}  // namespace sharded::test
