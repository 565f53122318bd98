// Elementwise calls on two green contexts, against one CUB call on the whole GPU.

#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>

#include "bench/support/cuda_timing.hpp"

#include <cub/device/device_transform.cuh>

#include <cstdio>
#include <exception>

namespace sharded::bench::elementwise {

using doubles = sharded_array<double>;

constexpr std::size_t elements = std::size_t{1} << 27U;
constexpr double target = 0.97;

struct scramble {
  SHARDED_FN double operator()(std::size_t i) const {
    return static_cast<double>((i * 0x9e3779b97f4a7c15U) >> 11U) * 0x1p-53;
  }
};

struct reflect {
  SHARDED_FN double operator()(double v) const { return 1 - v; }
};

struct triad {
  SHARDED_FN double operator()(double a, double b) const { return a + (2 * b); }
};

class contest {
 public:
  contest() {
    tabulate(group_, x_, scramble());
    transform(group_, x_, y_, reflect());
    copy(group_, x_, whole_x_);
    copy(group_, y_, whole_y_);
  }

  /// Prints the table, and returns whether every row meets the target.
  bool run() {
    const double* const x = whole_x_.shard(0).data;
    const double* const y = whole_y_.shard(0).data;
    double* const out = whole_out_.shard(0).data;
    std::printf("%s, CUB %d.%d.%d, 2^27 doubles\n\n", group_.place(0).device_name.c_str(),
                CUB_MAJOR_VERSION, CUB_MINOR_VERSION, CUB_SUBMINOR_VERSION);
    std::printf("| call | CUB, whole GPU (us) | two places (us) | speed |\n|---|--:|--:|--:|\n");
    row(
        "`transform`, unary", [&] { transform(group_, x_, out_, reflect(), blocking::no); },
        [&] { whole(::cuda::std::make_tuple(x), reflect()); });
    row(
        "`transform`, in place", [&] { transform(group_, out_, reflect(), blocking::no); },
        [&] { whole(::cuda::std::make_tuple(out), reflect()); });
    row(
        "`transform`, binary", [&] { transform(group_, x_, y_, out_, triad(), blocking::no); },
        [&] { whole(::cuda::std::make_tuple(x, y), triad()); });
    row(
        "`axpby`", [&] { axpby(group_, 2, x_, 1, out_, blocking::no); },
        [&] { whole(::cuda::std::make_tuple(out, x), triad()); });
    return met_;
  }

 private:
  template <class Inputs, class Function>
  void whole(Inputs inputs, Function function) {
    check(cub::DeviceTransform::Transform(inputs, whole_out_.shard(0).data, std::int64_t{elements},
                                          function, stream_.get()));
  }

  void row(const char* name, const std::function<void()>& ours,
           const std::function<void()>& theirs) {
    ours();
    theirs();
    check(cudaStreamSynchronize(stream_.get()));
    if (out_.to_host() != whole_out_.to_host()) {
      throw std::runtime_error(std::string(name) + " differs from CUB's result");
    }
    const double baseline = median_microseconds(stream_.get(), [&](int calls) {
      for (int i = 0; i < calls; ++i) {
        theirs();
      }
    });
    const double sharded = median_microseconds(stream_.get(), [&](int calls) {
      group_.fork_from(stream_.get());
      for (int i = 0; i < calls; ++i) {
        ours();
      }
      group_.join_into(stream_.get());
    });
    std::printf("| %s | %.0f | %.0f | %.2fx |\n", name, baseline, sharded, baseline / sharded);
    met_ = met_ && baseline / sharded >= target;
  }

  place_group group_ = place_group::by_green_contexts(2);
  owned<cudaStream_t> stream_ = make_stream();
  doubles x_ = doubles::allocate(group_, elements);
  doubles y_ = doubles::allocate(group_, elements);
  doubles out_ = doubles::allocate(group_, elements);
  doubles whole_x_ = doubles::allocate(group_, {elements, 0});
  doubles whole_y_ = doubles::allocate(group_, {elements, 0});
  doubles whole_out_ = doubles::allocate(group_, {elements, 0});
  bool met_ = true;
};

}  // namespace sharded::bench::elementwise

int main() {
  try {
    const bool met = sharded::bench::elementwise::contest().run();
    std::printf("\nTarget of %.2fx: %s\n", sharded::bench::elementwise::target,
                met ? "met" : "MISSED");
    return met ? 0 : 1;
  } catch (const std::exception& failure) {
    static_cast<void>(std::fprintf(stderr, "%s\n", failure.what()));
    return 1;
  }
}
