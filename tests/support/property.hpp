#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <source_location>
#include <string_view>
#include <vector>

// Properties run on RapidCheck, which draws, shrinks and reports. Only property.cpp includes it:
// its headers would double the time that each test file takes to compile.
namespace sharded::test {

/// Runs `property` on `cases` random cases from the run's seed, and fails the current test with
/// the smallest counterexample. Inside it, draw with `draw` and assert with `PROPERTY_ASSERT`.
void check_property(const std::function<void()>& property, int cases = 100);

/// A number in `[low, high]`, at either end more often than by chance. It shrinks toward `low`.
[[nodiscard]] std::size_t draw(std::size_t low, std::size_t high);

/// A seed for bulk data.
[[nodiscard]] std::uint64_t draw_seed();

/// `parts - 1` ascending cuts in `[0, total]`. Repeated cuts, and so empty parts, are common.
[[nodiscard]] std::vector<std::size_t> draw_cuts(std::size_t total, std::size_t parts);

/// `parts` sizes that add up to `total`, from `draw_cuts`.
[[nodiscard]] std::vector<std::size_t> draw_sizes(std::size_t total, std::size_t parts);

/// Adds a line to the report, should this case fail.
void note(std::string_view line);

void assert_in_property(bool holds, std::string_view expression,
                        std::source_location where = std::source_location::current());

}  // namespace sharded::test

#define PROPERTY_ASSERT(...) ::sharded::test::assert_in_property((__VA_ARGS__), #__VA_ARGS__)
