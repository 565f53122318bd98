// BiCGSTAB for a matrix that is not symmetric. The scalars stay on the device, eight iterations
// replay as one graph, and a stop flag freezes the state in whichever of them converges.
// Spec: [APP-1]

#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/sum.hpp>
#include <sharded/algorithm/sums_then.hpp>
#include <sharded/io/generators.hpp>
#include <sharded/places/graph.hpp>
#include <sharded/sparse/spmv.hpp>

#include "spec/model/applications.hpp"

#include <array>
#include <exception>
#include <iostream>

using namespace sharded;
using one_sum = std::array<double, 1>;
using two_sums = std::array<double, 2>;

namespace {

struct scalars {
  double rho;
  double target;  ///< For r·r.
  double alpha = 0;
  double omega = 0;
  double beta = 0;
  int iterations = 0;
};

/// Solves A x = b from x = 0, and returns the iterations. b is also the shadow residual.
int bicgstab(const place_group& group, const sharded_csr<double>& A, const sharded_array<double>& b,
             sharded_array<double>& x, double tolerance) {
  auto r = A.make_row_partitioned(1, backing::contiguous);
  auto p = A.make_row_partitioned(1, backing::contiguous);
  auto v = A.make_row_partitioned();
  auto t = A.make_row_partitioned();
  fill(group, x, 0);
  copy(group, b, r);
  copy(group, b, p);
  const double bb = dot(group, b, b);
  device_scalar<scalars> state(group, {.rho = bb, .target = tolerance * tolerance * bb});
  stop_flag stop(group);

  const auto iterate = [&] {
    spmv(group, A, p, v);
    transform_sums_then(
        group, zip(reads(b), reads(v)).unless(stop),
        [] SHARDED_FN(double bi, double vi) { return one_sum{bi * vi}; }, zip(updates(state)),
        [] SHARDED_FN(const one_sum& bv, scalars& s) { s.alpha = s.rho / bv[0]; });
    for_each(
        group, zip(updates(r), reads(v), reads(state)).unless(stop),
        [] SHARDED_FN(double& ri, double vi, const scalars& s) { ri -= s.alpha * vi; },
        blocking::no);
    spmv(group, A, r, t);
    transform_sums_then(
        group, zip(reads(t), reads(r)).unless(stop),
        [] SHARDED_FN(double ti, double ri) { return two_sums{ti * ri, ti * ti}; },
        zip(updates(state)),
        [] SHARDED_FN(const two_sums& sums, scalars& s) {
          s.omega = sums[1] > 0 ? sums[0] / sums[1] : 0;
        });
    transform_sums_then(
        group, zip(updates(x), updates(r), reads(p), reads(t), reads(b), reads(state)).unless(stop),
        [] SHARDED_FN(double& xi, double& ri, double pi, double ti, double bi, const scalars& s) {
          xi += (s.alpha * pi) + (s.omega * ri);
          ri -= s.omega * ti;
          return two_sums{bi * ri, ri * ri};
        },
        zip(updates(state), writes(stop)),
        [] SHARDED_FN(const two_sums& sums, scalars& s, bool& done) {
          s.beta = (sums[0] / s.rho) * (s.alpha / s.omega);
          s.rho = sums[0];
          done = ++s.iterations == 1000 || sums[1] <= s.target;
        });
    for_each(
        group, zip(updates(p), reads(r), reads(v), reads(state)).unless(stop),
        [] SHARDED_FN(double& pi, double ri, double vi, const scalars& s) {
          pi = ri + (s.beta * (pi - (s.omega * vi)));
        },
        blocking::no);
  };

  prepare(group, A, p, v);
  const graph block = capture(group, [&] {
    for (int k = 0; k < 8; ++k) {
      iterate();
    }
  });
  while (!stop.is_raised()) {
    block.launch();
  }
  return state.get().iterations;
}

}  // namespace

int main() try {
  // Diffusion on a grid, with a wind: a cell feels half as much of the cells after it.
  host_csr<double> host = generate_matrix<double>("gen:poisson5:30");
  model::for_each_entry(host, [&](std::size_t row, std::size_t column, std::size_t k) {
    host.values[k] *= column > row ? 0.5 : 1;
  });
  const place_group group = place_group::automatic();
  const sharded_csr<double> A(group, host);
  auto b = A.make_row_partitioned();
  auto x = A.make_row_partitioned();
  iota(group, b, 1);

  const int iterations = bicgstab(group, A, b, x, 1e-10);
  const auto [expected, expected_iterations] = model::bicgstab(host, b.to_host(), 1e-10);
  std::cout << iterations << " iterations; the model takes " << expected_iterations << ".\n";
  return iterations == expected_iterations && model::agrees(x.to_host(), expected) ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
