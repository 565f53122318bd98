#include "caller.hpp"

#include <span>

namespace caller {

inline namespace SHARDED_COMPILER_MODE {

void launches(const stream& on, const double* x, double* y, size_t n, doubles& array) {
  launch(on, "label", n, [=] SHARDED_FN(size_t i) { y[i] = x[i]; }, reads(x, n), writes(y, n));
  launch(
      on, "label", n, [] SHARDED_FN(size_t) {},
      updates(y, strided{.count = n, .stride = 4, .run = 2}), reads(std::span(x, n)),
      writes(array.shard(0)));
  launch(on, "label", [] {}, [](native_stream) {}, updates(y, n));
  launch(on, "label", [] {}, SHARDED_NVCC_ONLY([](native_stream) {}));
}

}  // namespace SHARDED_COMPILER_MODE

void arithmetic(int* target, float single, double twice) {
  gives<int>(atomic_add(target, 1), atomic_min(target, 1), atomic_max(target, 1),
             atomic_exchange(target, 1), atomic_compare_exchange(target, 0, 1));
  gives<float>(multiply_rounded(single, single), add_rounded(single, single));
  gives<double>(multiply_rounded(twice, twice), add_rounded(twice, twice));
}

}  // namespace caller
