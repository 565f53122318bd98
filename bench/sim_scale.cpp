// Shows how the simulator's cost grows. Exits with status 1 if four times the places or shards take
// over eight times as long, from 16 up to 1,024, or ten times the captures over twelve times.

#include <sharded/sharded.hpp>

#include "bench/thread_time.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <iomanip>
#include <iostream>
#include <limits>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace {

using namespace sharded;

void expect(bool holds, const char* failure) {
  if (!holds) {
    throw std::runtime_error(failure);
  }
}

void solve_on(std::size_t places) {
  const place_group group = place_group::simulated(places);
  const sharded_csr<double> matrix(group, generate_matrix<double>("gen:poisson5:30"));
  auto b = matrix.make_row_partitioned();
  auto x = matrix.make_row_partitioned();
  fill(group, b, 1.0);
  fill(group, x, 0.0);
  expect(cg(group, matrix, b, x).converged(), "the solve did not converge");
  group.check();
}

void sort_in(std::size_t shards) {
  constexpr std::size_t count = 100'000;
  const place_group group = place_group::simulated(2);
  std::vector<shard_spec> layout(shards);
  for (std::size_t i = 0; i < shards; ++i) {
    layout[i] = {.size = (count * (i + 1) / shards) - (count * i / shards), .place = i % 2};
  }
  auto keys = sharded_array<std::uint32_t>::allocate(group, layout);
  tabulate(group, keys, [](std::size_t i) { return static_cast<std::uint32_t>(i * 2654435761U); });
  sort(group, keys);
  expect(std::ranges::is_sorted(keys.to_host()), "the keys are not sorted");
  group.check();
}

void transpose_on(std::size_t places) {
  const place_group group = place_group::simulated(places);
  const sharded_csr<double> matrix(group, generate_matrix<double>("gen:poisson5:100"));
  const sharded_csr<double> mirror = transpose(group, matrix);
  auto x = sharded_array<double>::allocate_contiguous(group, mirror.cols());
  auto y = mirror.make_row_partitioned();
  fill(group, x, 1.0);
  spmv(group, mirror, x, y);
  expect(sum(group, y) == 400, "the product is wrong");  // One for each missing neighbour.
  group.check();
}

void capture_and_launch(std::size_t captures) {
  const place_group group = place_group::simulated(2);
  auto x = sharded_array<double>::allocate(group, 64);
  auto y = sharded_array<double>::allocate(group, 64);
  fill(group, x, 1.0);
  fill(group, y, 0.0);
  for (std::size_t i = 0; i < captures; ++i) {
    capture(group, [&] { axpby(group, 1.0, x, 1.0, y, blocking::no); }).launch();
  }
  expect(sum(group, y) == 64 * static_cast<double>(captures), "a launch was lost");
  group.check();
}

bool scales(std::string_view name, const std::function<void(std::size_t)>& work,
            std::span<const std::size_t> sizes, double most_growth) {
  // The sizes take turns, so that all meet the same load on the machine.
  std::vector<double> seconds(sizes.size(), std::numeric_limits<double>::infinity());
  for (int round = 0; round < 5; ++round) {
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      seconds[i] = std::min(seconds[i], bench::thread_seconds([&] { work(sizes[i]); }));
    }
  }
  bool passed = true;
  std::cout << name << '\n' << std::fixed;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    std::cout << std::setw(8) << sizes[i] << std::setprecision(4) << std::setw(10) << seconds[i]
              << " s";
    if (i != 0) {
      const double growth = seconds[i] / seconds[i - 1];
      passed = passed && growth <= most_growth;
      std::cout << std::setprecision(1) << std::setw(7) << growth << 'x'
                << (growth <= most_growth ? "" : "  MISSES its target");
    }
    std::cout << '\n';
  }
  return passed;
}

}  // namespace

int main() {
  try {
    constexpr std::array<std::size_t, 4> places{16, 64, 256, 1024};
    constexpr std::array<std::size_t, 3> captures{300, 3'000, 30'000};
    const std::array passed{
        scales("cg on gen:poisson5:30, by places", solve_on, places, 8),
        scales("sort of 100,000 keys on two places, by shards", sort_in, places, 8),
        scales("transpose and spmv of gen:poisson5:100, by places", transpose_on, places, 8),
        scales("capture and launch with no host wait, by captures", capture_and_launch, captures,
               12)};
    return std::ranges::all_of(passed, std::identity()) ? 0 : 1;
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
