#include "caller.hpp"

#include <string_view>
#include <vector>

namespace caller {

static_assert(copyable<sparse_engine>);

void products(const place_group& group, const sharded_csr<double>& A, const doubles& x, doubles& y,
              const device_scalar<double>& beta) {
  const sparse_engine engine = native_engine();
  gives<std::string_view>(engine.name());
  gives<bool>(engine == native_engine());
  spmv(group, A, x, y);
  spmv(group, A, x, y, 2, beta, engine);
  prepare(group, A, x, y);
  prepare(group, A, x, y, 2.0, beta, engine);
  spmm(group, A, x, y, 4);
  spmm(group, A, x, y, 4, 2, beta, engine);
  prepare_spmm(group, A, x, y, 4);
  prepare_spmm(group, A, x, y, 4, 2, beta, engine);
}

void dense_operands(const place_group& group, const sharded_csr<float>& A,
                    sharded_array<float>& array, const replicated_array<float>& copies,
                    float* pointer, size_t ld) {
  spmv(group, A, copies, pointer);
  spmv(group, A, pointer, array.slice(0, 1));
  spmm(group, A, {array, ld}, {pointer, ld}, 4);
  spmm(group, A, {copies, ld}, {array, ld}, 4);
  spmm(group, A, {pointer, ld}, array, 4);
}

void balancing(const place_group& group, sharded_csr<double>& A, const doubles& x) {
  const timing_options timing{.engine = native_engine(), .samples = 1, .repeats = 1};
  gives<split_timing>(spmv_shard_times(group, A, x), spmv_shard_times(group, A, x, timing),
                      spmm_shard_times(group, A, x, 4), spmm_shard_times(group, A, x, 4, timing));
  const auto on_trial = [](const split_timing& trial) {
    gives<std::vector<size_t>>(trial.boundaries);
    gives<std::vector<double>>(trial.shard_seconds);
    gives<double>(trial.product_seconds);
    gives<time_source>(trial.source, time_source::measured, time_source::modelled);
    gives<std::string_view>(to_string(trial.source));
  };
  rebalance(group, A, x);
  const rebalance_report report = rebalance(
      group, A, x,
      rebalance_options{
          .n_cols = 4, .timing = timing, .rounds = 2, .min_gain = 0.5, .on_trial = on_trial});
  gives<split_timing>(report.before(), report.after(), report.trials[report.kept]);
  gives<bool>(report.changed());
}

}  // namespace caller
