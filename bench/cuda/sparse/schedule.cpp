#include "bench/cuda/sparse/schedule.hpp"

#include <sharded/io/matrix_market.hpp>

#include "bench/cuda/sparse/workloads.hpp"
#include "bench/support/made_ahead.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <random>
#include <string>
#include <utility>

namespace sharded::bench {
namespace {

constexpr std::size_t tiled_nonzeros = 50'000'000;
constexpr std::array<std::size_t, 2> spmm_widths{8, 32};

/// A matrix on the host. It is made once, for all its workloads.
struct made_matrix {
  problem task;
  std::optional<host_csr<float>> in_fp32;
};

/// The contests of a matrix, each put on the GPU at its first use.
class arena {
 public:
  arena(const rig& gpu, std::future<made_matrix> made) : gpu_(&gpu), made_(std::move(made)) {}

  [[nodiscard]] contest<double>& fp64() {
    const problem& task = made_.get().task;
    return fp64_ ? *fp64_ : fp64_.emplace(*gpu_, task, task.matrix);
  }

  [[nodiscard]] contest<float> fp32() const {
    return {*gpu_, made_.get().task, made_.get().in_fp32.value()};
  }

  [[nodiscard]] contest<double> fp64_on_one_place() {
    const problem& task = made_.get().task;
    return {one_place_.emplace(rig{gpu_->bytes_per_microsecond, place_group::by_devices({0})}),
            task, task.matrix};
  }

 private:
  const rig* gpu_;
  std::optional<rig> one_place_;
  std::shared_future<made_matrix> made_;  ///< If making it failed, each use throws the reason.
  std::optional<contest<double>> fp64_;
};

/// What gives one row.
struct step {
  workload work;
  std::string variant;
  std::function<void(arena&, measurement&)> measure;
};

struct job {
  std::string name;
  std::function<host_csr<double>()> matrix;
  std::vector<step> steps;
};

/// A step that calls `measure(contest, arguments..., row)` in FP64.
template <class Measure, class... Arguments>
step fp64_step(workload work, std::string variant, Measure measure, Arguments... arguments) {
  return {work, std::move(variant),
          [=](arena& on, measurement& row) { measure(on.fp64(), arguments..., row); }};
}

std::vector<step> spmv_steps(workload suite) {
  return {fp64_step(workload::plan, "SpMV", measure_plan, std::nullopt),
          fp64_step(suite, "", measure_spmv<double>)};
}

std::vector<step> all_spmv_steps(workload suite) {
  std::vector<step> steps = spmv_steps(suite);
  steps.push_back(
      {workload::fp32, std::string(to_string(suite)), [](const arena& on, measurement& row) {
         contest<float> both = on.fp32();
         measure_spmv(both, row);
       }});
  steps.push_back(fp64_step(workload::chained, "two places", measure_chained));
  steps.push_back({workload::chained, "one place", [](arena& on, measurement& row) {
                     contest<double> both = on.fp64_on_one_place();
                     measure_chained(both, row);
                   }});
  return steps;
}

std::vector<step> generated_steps(workload suite) {
  std::vector<step> steps = all_spmv_steps(suite);
  for (const std::size_t width : spmm_widths) {
    const std::string columns = std::to_string(width) + " columns";
    steps.push_back(fp64_step(workload::plan, "SpMM, " + columns, measure_plan, width));
    steps.push_back(fp64_step(workload::spmm, columns, measure_spmm, width));
  }
  if (suite == workload::structured) {
    using enum cusparse_spmv_algorithm;
    steps.push_back(fp64_step(workload::engine, "ALG1", measure_engine, csr_alg1));
    steps.push_back(fp64_step(workload::engine, "ALG2", measure_engine, csr_alg2));
  } else {
    // Last, as they leave another split than the default.
    steps.push_back(fp64_step(workload::rebalance, "native", measure_rebalance, native_engine()));
    steps.push_back(
        fp64_step(workload::rebalance, "cuSPARSE", measure_rebalance, cusparse_engine()));
  }
  return steps;
}

job generated_job(std::string_view name, std::vector<step> steps) {
  return {std::string(name), [name] { return generate_matrix<double>(name); }, std::move(steps)};
}

/// The same graph with its vertices numbered at random, so that its hubs lie anywhere in x.
host_csr<double> shuffled(const host_csr<double>& A) {
  std::vector<std::size_t> old_of(A.rows);
  std::iota(old_of.begin(), old_of.end(), 0);
  std::ranges::shuffle(old_of, std::mt19937_64(1));
  std::vector<std::int32_t> new_of(A.rows);
  for (std::size_t row = 0; row < A.rows; ++row) {
    new_of[old_of[row]] = static_cast<std::int32_t>(row);
  }
  host_csr<double> result{A.rows, A.cols, {0}, {}, {}};
  std::vector<std::pair<std::int32_t, double>> entries;
  for (const std::size_t old : old_of) {
    entries.clear();
    for (auto k = static_cast<std::size_t>(A.offsets[old]); std::cmp_less(k, A.offsets[old + 1]);
         ++k) {
      entries.emplace_back(new_of[static_cast<std::size_t>(A.colinds[k])], A.values[k]);
    }
    std::ranges::sort(entries);
    for (const auto& [column, value] : entries) {
      result.colinds.push_back(column);
      result.values.push_back(value);
    }
    result.offsets.push_back(std::ssize(result.values));
  }
  return result;
}

host_csr<double> read_to_time(const std::filesystem::path& file) {
  host_csr<double> matrix = read_matrix_market<double>(file);
  if (matrix.nnz() == 0) {
    throw std::runtime_error("it has no nonzeros to time");
  }
  return matrix;
}

host_csr<double> read_tiled(const std::filesystem::path& file) {
  const host_csr<double> one = read_to_time(file);
  const std::size_t size = std::max({one.nnz(), one.rows, one.cols});
  return tile_diagonal(one, std::max<std::size_t>(1, tiled_nonzeros / size));
}

made_matrix make_matrix(const job& wanted) {
  made_matrix made{make_problem(wanted.matrix()), std::nullopt};
  if (std::ranges::count(wanted.steps, workload::fp32, &step::work) != 0) {
    const host_csr<double>& A = made.task.matrix;
    made.in_fp32 = host_csr<float>{A.rows, A.cols, A.offsets, A.colinds,
                                   std::vector<float>(A.values.begin(), A.values.end())};
  }
  return made;
}

void run_jobs(std::vector<job> jobs, const std::set<workload>& chosen, const rig& gpu,
              const std::function<void(const measurement&)>& on_row) {
  for (job& each : jobs) {
    std::erase_if(each.steps, [&](const step& next) { return !chosen.contains(next.work); });
  }
  std::erase_if(jobs, [](const job& each) { return each.steps.empty(); });
  for_each_made_ahead(jobs, &make_matrix, [&](const job& each, std::future<made_matrix> made) {
    arena on(gpu, std::move(made));
    for (const step& next : each.steps) {
      measurement row{.work = next.work, .matrix = each.name, .variant = next.variant};
      noting_errors(row, [&] { next.measure(on, row); });
      on_row(row);
    }
  });
}

}  // namespace

void run_workloads(const request& asked, const rig& gpu,
                   const std::function<void(const measurement&)>& on_row) {
  // The first plans of a process load the kernels. Only a failure here is worth a row.
  run_jobs(
      {generated_job("gen:rmat:16", generated_steps(workload::irregular)),
       generated_job("gen:poisson7:48", generated_steps(workload::structured))},
      asked.workloads.contains(workload::plan) ? std::set{workload::plan} : std::set<workload>(),
      gpu, [&](const measurement& row) {
        if (!row.errors.empty()) {
          on_row(row);
        }
      });

  std::vector<job> large;
  std::vector<job> small;
  large.reserve(structured_suite.size() + irregular_suite.size() + 1 + asked.files.size());
  for (const std::string_view name : structured_suite) {
    large.push_back(generated_job(name, generated_steps(workload::structured)));
  }
  for (const std::string_view name : irregular_suite) {
    large.push_back(generated_job(name, generated_steps(workload::irregular)));
  }
  large.push_back({"gen:rmat:22, shuffled",
                   [] { return shuffled(generate_matrix<double>("gen:rmat:22")); },
                   all_spmv_steps(workload::irregular)});
  for (const std::filesystem::path& file : asked.files) {
    large.push_back(
        {matrix_name(file), [file] { return read_tiled(file); }, spmv_steps(workload::tiled)});
    small.push_back({matrix_name(file),
                     [file] { return read_to_time(file); },
                     {fp64_step(workload::small, "", measure_replayed)}});
  }
  // The small ones go first. Their launches would feel the threads that make large matrices, and
  // would cost more once the cuSPARSE engine has taken the handles of the places' streams.
  run_jobs(std::move(small), asked.workloads, gpu, on_row);
  run_jobs(std::move(large), asked.workloads, gpu, on_row);
}

}  // namespace sharded::bench
