// A pipeline of six small kernels on each of two green contexts, 1,000 times, eagerly and as a
// graph, against the same pipeline in plain CUDA on green contexts of the same size. Exits with
// status 1 if a result is wrong, or if a launch takes more than 1.1 times, or the eager calls 1.25
// times, as long.
#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/for_each.hpp>
#include <sharded/places/graph.hpp>

#include "bench/support/cuda_timing.hpp"

#include <chrono>
#include <iomanip>
#include <iostream>

namespace sharded::bench::pipeline {
namespace {

constexpr std::size_t length = 1 << 14;
constexpr int stages = 6;
constexpr int iterations = 1000;
constexpr double replay_target = 1.1;
constexpr double eager_target = 1.25;

struct add_one {
  SHARDED_FN double operator()(double value) const { return value + 1; }
};

__global__ void add_one_kernel(const double* in, double* out, std::size_t count) {
  if (const std::size_t i = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x; i < count) {
    out[i] = in[i] + 1;
  }
}

/// Each stage reads the array that the last one wrote.
class contest {
 public:
  void with_library() {
    for (int stage = 0; stage < stages; stage += 2) {
      transform(group_, a_, b_, add_one(), blocking::no);
      transform(group_, b_, a_, add_one(), blocking::no);
    }
  }

  void with_plain_cuda() const {
    for (int stage = 0; stage < stages; ++stage) {
      for (const plain_shard& part : shards_) {
        add_one_kernel<<<length / 2 / 256, 256, 0, part.stream>>>(
            stage % 2 == 0 ? part.a : part.b, stage % 2 == 0 ? part.b : part.a, length / 2);
      }
    }
  }

  [[nodiscard]] graph captured() {
    return capture(group_, [this] { with_library(); });
  }

  [[nodiscard]] owned<cudaGraphExec_t> plain_graph() const {
    const owned<cudaEvent_t> edge = make_event();
    check(cudaStreamBeginCapture(first_stream(), cudaStreamCaptureModeGlobal));
    check(cudaEventRecord(edge.get(), first_stream()));
    check(cudaStreamWaitEvent(shards_[1].stream, edge.get()));
    with_plain_cuda();
    check(cudaEventRecord(edge.get(), shards_[1].stream));
    check(cudaStreamWaitEvent(first_stream(), edge.get()));
    cudaGraph_t nodes = nullptr;
    cudaGraphExec_t executable = nullptr;
    check(cudaStreamEndCapture(first_stream(), &nodes));
    check(cudaGraphInstantiate(&executable, nodes, 0));
    check(cudaGraphDestroy(nodes));
    return {executable, cudaGraphExecDestroy};
  }

  [[nodiscard]] cudaStream_t first_stream() const { return shards_[0].stream; }

  /// Microseconds an iteration, on the host's clock, until the result is there.
  [[nodiscard]] double time(const std::function<void()>& iteration) {
    fill(group_, a_, 0);
    group_.sync();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < iterations; ++i) {
      iteration();
    }
    group_.sync();
    plain_group_.sync();
    const std::chrono::duration<double, std::micro> taken =
        std::chrono::steady_clock::now() - start;
    if (a_.to_host() != std::vector<double>(length, stages * iterations)) {
      throw std::runtime_error("the pipeline's result is wrong");
    }
    return taken.count() / iterations;
  }

  [[nodiscard]] const std::string& device() const { return group_.place(0).device_name; }

 private:
  struct plain_shard {
    double* a;
    double* b;
    cudaStream_t stream;
  };

  [[nodiscard]] plain_shard plain(std::size_t i) {
    return {a_.shard(i).data, b_.shard(i).data, plain_group_.stream(i).native_handle()};
  }

  place_group group_ = place_group::by_green_contexts(2);
  /// The library orders a launch with every stream whose handle was taken, which plain CUDA does
  /// not.
  place_group plain_group_ = place_group::by_green_contexts(2);
  sharded_array<double> a_ = sharded_array<double>::allocate(group_, length);
  sharded_array<double> b_ = sharded_array<double>::allocate_like(a_);
  std::array<plain_shard, 2> shards_{plain(0), plain(1)};
};

bool run() {
  contest both;
  const graph ours = both.captured();
  const owned<cudaGraphExec_t> theirs = both.plain_graph();
  const std::array<std::function<void()>, 4> forms{
      [&] { both.with_plain_cuda(); }, [&] { both.with_library(); },
      [&] { check(cudaGraphLaunch(theirs.get(), both.first_stream())); }, [&] { ours.launch(); }};
  // The forms take turns, so that a drift of the clocks affects them alike.
  std::array<std::vector<double>, 4> samples;
  for (int round = 0; round < 15; ++round) {
    for (std::size_t i = 0; i < forms.size(); ++i) {
      samples.at(i).push_back(both.time(forms.at(i)));
    }
  }
  const auto median = [&samples](std::size_t i) {
    std::ranges::sort(samples.at(i));
    return samples.at(i)[samples.at(i).size() / 2];
  };
  const auto report = [&median](std::string_view name, std::size_t plain, double target) {
    const double ratio = median(plain + 1) / median(plain);
    std::cout << name << std::setw(10) << median(plain) << std::setw(12) << median(plain + 1)
              << std::setw(8) << ratio << (ratio <= target ? "\n" : "  MISSES its target\n");
    return ratio <= target;
  };
  std::cout << both.device() << "\nform      plain us  sharded us   ratio\n"
            << std::fixed << std::setprecision(2);
  const bool eager_holds = report("eager   ", 0, eager_target);
  const bool replay_holds = report("replayed", 2, replay_target);
  std::cout << "a launch is " << median(1) / median(3) << " times as fast as the eager calls\n";
  return eager_holds && replay_holds;
}

}  // namespace
}  // namespace sharded::bench::pipeline

int main() {
  try {
    return sharded::bench::pipeline::run() ? 0 : 1;
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
