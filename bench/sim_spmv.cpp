// Times a simulated product, with hazard checks on, against a plain one-thread CSR loop. Exits with
// status 1 if it misses the target or the two disagree.

#include <sharded/sharded.hpp>

#include "bench/thread_time.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iomanip>
#include <iostream>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

namespace {

using namespace sharded;

constexpr std::string_view matrix_name = "gen:poisson7:100";
constexpr int runs = 30;
constexpr double target = 1.5;

// With 32-bit offsets, as a shard has, so that both sides read the same number of bytes.
void plain_product(const host_csr<double>& matrix, std::span<const std::int32_t> offsets,
                   std::span<const double> x, std::span<double> y) {
  const std::int32_t* const colinds = matrix.colinds.data();
  const double* const values = matrix.values.data();
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    double sum = 0;
    for (std::int32_t k = offsets[row]; k < offsets[row + 1]; ++k) {
      sum += values[k] * x[static_cast<std::size_t>(colinds[k])];
    }
    y[row] = sum;
  }
}

bool meets_target() {
  const host_csr<double> host = generate_matrix<double>(matrix_name);
  std::vector<std::int32_t> offsets(host.offsets.size());
  std::ranges::transform(host.offsets, offsets.begin(),
                         [](std::int64_t offset) { return static_cast<std::int32_t>(offset); });
  std::vector<double> host_x(host.cols);
  for (std::size_t j = 0; j < host.cols; ++j) {
    host_x[j] = 1 + static_cast<double>(j % 7) / 8;  // Sums exactly in any order.
  }
  std::vector<double> host_y(host.rows);

  const place_group group = place_group::simulated(sim::options{.hazard_checks = sim::checks::on});
  const sharded_csr<double> A(group, host);
  auto x = sharded_array<double>::allocate_contiguous(group, A.cols());
  x.copy_from_host(host_x);
  auto y = A.make_row_partitioned();

  // They take turns, so that both meet the same load on the machine.
  double plain = std::numeric_limits<double>::infinity();
  double simulated = plain;
  for (int run = 0; run < runs; ++run) {
    plain = std::min(plain,
                     bench::thread_seconds([&] { plain_product(host, offsets, host_x, host_y); }));
    simulated = std::min(simulated, bench::thread_seconds([&] {
                           spmv(group, A, x, y);
                           group.sync();
                         }));
  }
  const bool agree = y.to_host() == host_y;
  std::cout << std::fixed << std::setprecision(2) << matrix_name << ", processor time, best of "
            << runs << ": plain loop " << plain * 1e3 << " ms, simulator " << simulated * 1e3
            << " ms, " << simulated / plain << "x (target: at most " << target << "x)\n"
            << (agree ? "" : "The results differ.\n");
  return agree && simulated <= target * plain;
}

}  // namespace

int main() {
  try {
    return meets_target() ? 0 : 1;
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
