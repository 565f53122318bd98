#include <sharded/comm/fold.hpp>
#include <sharded/kernels/reduction.hpp>

#include <cstdint>

namespace sharded::detail {
namespace {

/// Gives every kernel here internal linkage.
struct add_ranks : add_numbers {};

}  // namespace

template <number T>
fold_kernel make_sum_fold() {
  return make_fold<T>(add_ranks{});
}

template fold_kernel make_sum_fold<std::uint8_t>();
template fold_kernel make_sum_fold<std::uint16_t>();
template fold_kernel make_sum_fold<std::uint32_t>();
template fold_kernel make_sum_fold<std::uint64_t>();
template fold_kernel make_sum_fold<float>();
template fold_kernel make_sum_fold<double>();

}  // namespace sharded::detail
