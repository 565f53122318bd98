#include "bench/cuda/sparse/workloads.hpp"

#include "bench/cuda/sparse/baselines.hpp"
#include "bench/cuda/sparse/sharded_product.hpp"
#include "bench/sparse/sweep.hpp"
#include "bench/support/statistics.hpp"
#include "core/element_types.hpp"

#include <chrono>

namespace sharded::bench {
namespace {

/// An SpMM takes milliseconds, so a few are enough.
constexpr effort spmm_effort{.calls = 3, .samples = 5};
/// The sweep only chooses a split, which is then timed properly.
constexpr effort sweep_effort{.calls = 10, .samples = 3};
/// How often a plan is built, and how often two splits take turns.
constexpr std::size_t rounds = 3;
/// A plan takes a few milliseconds of the host, and single readings vary by a tenth.
constexpr std::size_t plan_rounds = 41;

double host_microseconds(const std::function<void()>& call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

/// The least time of all the methods. One that fails is an error of the row, which goes on.
template <class Method, std::size_t Count, std::invocable<Method> Time>
double fastest_baseline(const std::array<named<Method>, Count>& methods, const Time& time,
                        measurement& row, const std::string& suffix = {}) {
  std::vector<double> times;
  for (const named<Method>& method : methods) {
    const std::string name = std::string(method.name) + suffix;
    const auto attempt = [&] {
      times.push_back(time(method.value));
      row.baselines.emplace_back(name, times.back());
    };
    noting_errors(row, attempt, name + ": ");
  }
  if (times.empty()) {
    throw std::runtime_error("no algorithm of cuSPARSE gave a result to compare with");
  }
  return std::ranges::min(times);
}

template <sparse_value T>
void record_against(double theirs, sharded_product<T>& product, double ours, measurement& row) {
  product.record(ours, row);
  row.figures[figure::cusparse_us] = theirs;
  row.figures[figure::speedup] = theirs / ours;
}

std::size_t settled_bytes(const place_group& group) {
  group.sync();
  return group.memory_usage(0).bytes + group.memory_usage(1).bytes;
}

}  // namespace

double measure_bandwidth() {
  constexpr std::size_t bytes = std::size_t{2} << 30U;
  const owned<cudaStream_t> stream = make_stream();
  const std::shared_ptr<void> from = device_bytes(bytes);
  const std::shared_ptr<void> to = device_bytes(bytes);
  check(cudaMemsetAsync(from.get(), 0x5a, bytes, stream.get()));
  const enqueuer copies = repeated([&] {
    check(cudaMemcpyAsync(to.get(), from.get(), bytes, cudaMemcpyDeviceToDevice, stream.get()));
  });
  return 2 * static_cast<double>(bytes) / median_microseconds(stream.get(), copies);
}

template <sparse_value T>
void measure_spmv(contest<T>& both, measurement& row) {
  const double theirs = fastest_baseline(
      spmv_algorithms, [&](cusparseSpMVAlg_t way) { return time_whole_spmv(both, way); }, row);
  sharded_product<T> product(both);
  record_against(theirs, product, product.time(), row);
}

SHARDED_INSTANTIATE(REAL, measure_spmv);

void measure_chained(contest<double>& both, measurement& row) {
  const double theirs = fastest_baseline(
      spmv_algorithms, [&](cusparseSpMVAlg_t way) { return time_whole_spmv_chained(both, way); },
      row);
  sharded_product<double> product(both);
  record_against(theirs, product, product.time_chained(), row);
}

void measure_replayed(contest<double>& both, measurement& row) {
  sharded_product<double> product(both);
  const auto time_both = [&](int products, const std::string& suffix) {
    constexpr int products_a_sample = 400;
    const effort runs{.calls = products_a_sample / products};
    const auto time = [&](cusparseSpMVAlg_t way) {
      return time_whole_spmv_replayed(both, way, products, runs);
    };
    const double theirs = fastest_baseline(spmv_algorithms, time, row, suffix);
    return std::pair(theirs, product.time_replayed(products, runs));
  };
  const auto [theirs, ours] = time_both(effort().calls, "");
  record_against(theirs, product, ours, row);
  const auto [their_single, our_single] = time_both(1, " single");
  row.figures[figure::single_cusparse_us] = their_single;
  row.figures[figure::single_sharded_us] = our_single;
  row.figures[figure::single_speedup] = their_single / our_single;
}

void measure_spmm(contest<double>& both, std::size_t width, measurement& row) {
  const double theirs = fastest_baseline(
      spmm_methods, [&](spmm_method way) { return time_whole_spmm(both, way, width, spmm_effort); },
      row);
  sharded_product<double> product(both, width);
  record_against(theirs, product, product.time(spmm_effort), row);
}

void measure_engine(contest<double>& both, cusparse_spmv_algorithm algorithm, measurement& row) {
  const double whole = time_whole_spmv(both, algorithm == cusparse_spmv_algorithm::csr_alg1
                                                 ? CUSPARSE_SPMV_CSR_ALG1
                                                 : CUSPARSE_SPMV_CSR_ALG2);
  sharded_product<double> product(both, {}, cusparse_engine({.spmv = algorithm}));
  record_against(whole, product, product.time(), row);
}

void measure_plan(contest<double>& both, std::optional<std::size_t> n_cols, measurement& row) {
  sharded_product<double> product(both, n_cols);
  std::vector<double> times(plan_rounds);
  double bytes = 0;
  for (double& time : times) {
    both.matrix.drop_plans();
    const auto before = static_cast<double>(settled_bytes(both.gpu->group));
    time = host_microseconds([&] { product.plan(); });
    bytes = std::max(bytes, static_cast<double>(settled_bytes(both.gpu->group)) - before);
  }
  const double one_product = product.time(n_cols ? spmm_effort : effort());
  row.figures[figure::sharded_us] = one_product;
  row.figures[figure::first_plan_us] = times.front();
  row.figures[figure::plan_us] = median(times);
  row.figures[figure::plan_products] = median(times) / one_product;
  row.figures[figure::plan_bytes] = bytes;
  row.figures[figure::plan_share] = bytes / static_cast<double>(both.storage_bytes());
}

void measure_rebalance(contest<double>& both, sparse_engine engine, measurement& row) {
  sharded_product<double> product(both, {}, engine);
  product.split_by_default();
  row.figures[figure::default_us] = product.time();
  row.figures[figure::rebalance_us] = host_microseconds([&] { product.split_by_rebalance(); });
  const std::size_t found = both.matrix.boundaries().front();

  const auto time_at = [&](std::size_t boundary, effort runs) {
    product.split_at(boundary);
    return product.time(runs);
  };
  // A new split frees the old offsets, so they are asked for each time.
  const auto offsets = [&] { return both.matrix.host_offsets(); };
  row.sweep = sweep_splits(
      [&](double share) { return time_at(boundary_at(offsets(), share), sweep_effort); });
  const std::size_t best = boundary_at(offsets(), fastest(row.sweep).share);

  // The least of many times is too low by its noise, so both splits are timed anew, in turns.
  std::vector<double> best_times(rounds);
  std::vector<double> found_times(rounds);
  for (std::size_t round = 0; round < rounds; ++round) {
    best_times[round] = time_at(best, {});
    found_times[round] = time_at(found, {});
  }
  product.record(median(found_times), row);
  row.figures[figure::found_share] = share_before(offsets(), found);
  row.figures[figure::best_share] = share_before(offsets(), best);
  row.figures[figure::best_us] = median(best_times);
  row.figures[figure::over_best] = median(found_times) / median(best_times);
}

}  // namespace sharded::bench
