#include "../machine.hpp"
#include "commands.hpp"
#include "results.hpp"
#include "shares.hpp"
#include "world.hpp"

#include <algorithm>
#include <chrono>
#include <functional>

namespace sharded::cli {
namespace {

/// By the host's clock, since the messages pass there: the median over some runs of products back
/// to back, of the time until the last rank has finished.
double time_product(const place_group& group, const std::function<void()>& multiply) {
  const timing_options timing;
  const auto finish = [&] {
    world::together([&] { group.sync(); });
    return std::chrono::steady_clock::now();
  };
  std::vector<double> samples(timing.samples);
  for (double& seconds : samples) {
    const auto start = finish();
    for (std::size_t i = 0; i < timing.repeats; ++i) {
      multiply();
    }
    seconds = std::chrono::duration<double>(finish() - start).count();
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2] / static_cast<double>(timing.repeats);
}

}  // namespace

joint_spmv_result run_spmv(const process& self) {
  const request& wanted = self.wanted;
  const sparse_engine engine = make_engine(wanted.engine);
  const progress_line progress(world::rank());
  const placed_share placed = place_share(self, load_share(self, progress), progress);

  progress.show("Multiplying");
  const distributed_csr<double>& matrix = placed.matrix;
  distributed_vector<double> y =
      world::together([&] { return matrix.make_row_partitioned(wanted.columns); });
  const auto multiply = [&] {
    if (wanted.columns == 1) {
      spmv(self.group, matrix, placed.vector, y, 1.0, 0.0, engine);
    } else {
      spmm(self.group, matrix, placed.vector, y, wanted.columns, 1.0, 0.0, engine);
    }
  };
  multiply();
  joint_spmv_result result{.product = {.rows = matrix.rows(),
                                       .cols = matrix.cols(),
                                       .nnz = matrix.nnz(),
                                       .engine = engine.name()},
                           .cuts = matrix.boundaries()};
  // The simulator has no model of messages, and its speed on the host says nothing of a GPU's.
  if (world::on_all(self.group.backend() == backend_kind::cuda)) {
    result.seconds = time_product(self.group, multiply);
  }
  result.product.y = deliver(self, y, progress);
  result.processes = gather_records(self, placed);
  return result;
}

}  // namespace sharded::cli
