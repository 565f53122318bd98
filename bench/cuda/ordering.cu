// Scans, copy_if and sort on two green contexts, against one CUB call on the whole GPU.
//
// Both sides are timed on the host, from the call until its results are there. CUB's temporary
// memory and output are allocated beforehand, and the library's calls allocate their own.

#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/scan.hpp>
#include <sharded/algorithm/selection.hpp>
#include <sharded/algorithm/sort.hpp>

#include "bench/support/cuda_timing.hpp"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include <chrono>
#include <cstdio>
#include <exception>

namespace sharded::bench::ordering {
namespace {

constexpr int count = 1 << 27;

/// Hashed bits, as a number of either sign.
template <class T>
struct random_number {
  unsigned bits;

  SHARDED_FN T operator()(std::size_t i) const {
    std::uint64_t x = (i + 1) * 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 31U)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 29U)) * 0x94d049bb133111ebU;
    return static_cast<T>(static_cast<std::int64_t>(x) >> (64 - bits));
  }
};

struct is_positive {
  template <class T>
  SHARDED_FN bool operator()(const T& value) const {
    return value > 0;
  }
};

double median_of_calls(const std::function<void()>& call, const std::function<void()>& prepare) {
  constexpr std::size_t warm_up = 3;
  std::vector<double> samples;
  for (std::size_t i = 0; i < warm_up + 21; ++i) {
    prepare();
    const auto start = std::chrono::steady_clock::now();
    call();
    const std::chrono::duration<double, std::micro> taken =
        std::chrono::steady_clock::now() - start;
    if (i >= warm_up) {
      samples.push_back(taken.count());
    }
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

/// The same input, split over the places for the library and in one allocation for CUB.
template <class T>
struct contest {
  contest(const place_group& two_places, unsigned bits)
      : group(two_places),
        in(sharded_array<T>::allocate(group, count)),
        out(sharded_array<T>::allocate_like(in)),
        whole_in(sharded_array<T>::allocate(group, std::vector<std::size_t>{count, 0})),
        whole_out(sharded_array<T>::allocate_like(whole_in)) {
    tabulate(group, in, random_number<T>{bits});
    copy(group, in, whole_in);
    group.sync();
  }

  /// `call(memory, bytes, from, to)` is CUB's; `read_back` fetches what it must return.
  template <class Call>
  double time_cub(const Call& call, const std::function<void()>& read_back = [] {}) {
    const T* const from = whole_in.shard(0).data;
    T* const to = whole_out.shard(0).data;
    std::size_t bytes = 0;
    check(call(nullptr, bytes, from, to));
    auto memory = sharded_array<char>::allocate(group, std::vector<std::size_t>{bytes, 0});
    char* const temporary = memory.shard(0).data;
    group.sync();
    const auto run = [&] {
      check(call(temporary, bytes, from, to));
      read_back();
      check(cudaStreamSynchronize(stream.get()));
    };
    return median_of_calls(run, [] {});
  }

  bool report(const char* name, double cub, double ours, double target, std::size_t size) const {
    const bool right = out.to_host() == whole_out.slice(0, size).to_host();
    const bool fast = cub / ours >= target;
    std::printf("%-16s %8.0f %10.0f %7.2f %7.2f%s%s\n", name, cub, ours, cub / ours, target,
                fast ? "" : "  MISSED", right ? "" : "  WRONG");
    return right && fast;
  }

  const place_group& group;
  sharded_array<T> in;
  sharded_array<T> out;
  sharded_array<T> whole_in;
  sharded_array<T> whole_out;
  owned<cudaStream_t> stream = make_stream();
};

/// The numbers are small integers, so that both orders of summing give the same result.
template <class T>
bool scan_contest(const place_group& group, const char* name) {
  contest<T> c(group, 4);  // NOLINT(misc-const-correctness): its output is written
  const double cub = c.time_cub([&](void* memory, std::size_t& bytes, const T* from, T* to) {
    return cub::DeviceScan::InclusiveSum(memory, bytes, from, to, count, c.stream.get());
  });
  const double ours = median_of_calls([&] { inclusive_sum(group, c.in, c.out); }, [] {});
  return c.report(name, cub, ours, std::same_as<T, double> ? 0.85 : 0.8, count);
}

/// Half of the elements are kept.
template <class T>
bool copy_if_contest(const place_group& group, const char* name) {
  contest<T> c(group, 32);  // NOLINT(misc-const-correctness): its output is written
  auto counter = sharded_array<int>::allocate(group, std::vector<std::size_t>{1, 0});
  int* const on_device = counter.shard(0).data;
  int kept = 0;
  const double cub = c.time_cub(
      [&](void* memory, std::size_t& bytes, const T* from, T* to) {
        return cub::DeviceSelect::If(memory, bytes, from, to, on_device, count, is_positive{},
                                     c.stream.get());
      },
      [&] {
        check(cudaMemcpyAsync(&kept, on_device, sizeof kept, cudaMemcpyDefault, c.stream.get()));
      });
  const double ours = median_of_calls([&] { copy_if(group, c.in, c.out, is_positive{}); }, [] {});
  return c.report(name, cub, ours, 0.9, static_cast<std::size_t>(kept));
}

template <class T>
bool sort_contest(const place_group& group, const char* name) {
  contest<T> c(group, 32);  // NOLINT(misc-const-correctness): its output is written
  const double cub = c.time_cub([&](void* memory, std::size_t& bytes, const T* from, T* to) {
    return cub::DeviceRadixSort::SortKeys(memory, bytes, from, to, count, 0, 8 * sizeof(T),
                                          c.stream.get());
  });
  const double ours =
      median_of_calls([&] { sort(group, c.out); }, [&] { copy(group, c.in, c.out); });
  return c.report(name, cub, ours, 0.85, count);
}

bool run() {
  const place_group group = place_group::by_green_contexts(2);
  cudaDeviceProp card{};
  check(cudaGetDeviceProperties(&card, 0));
  std::printf("%s, 2^27 elements, median microseconds\n%-16s %8s %10s %7s %7s\n", &card.name[0],
              "call", "CUB", "two places", "speed", "target");
  const std::initializer_list<bool> met{
      scan_contest<double>(group, "scan double"),       scan_contest<int>(group, "scan int"),
      copy_if_contest<double>(group, "copy_if double"), copy_if_contest<int>(group, "copy_if int"),
      sort_contest<unsigned>(group, "sort unsigned"),   sort_contest<float>(group, "sort float"),
  };
  return std::ranges::all_of(met, std::identity());
}

}  // namespace
}  // namespace sharded::bench::ordering

int main() {
  try {
    return sharded::bench::ordering::run() ? 0 : 1;
  } catch (const std::exception& failure) {
    static_cast<void>(std::fprintf(stderr, "%s\n", failure.what()));
    return 1;
  }
}
