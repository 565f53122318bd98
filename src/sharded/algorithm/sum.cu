#include <sharded/algorithm/reduction.hpp>
#include <sharded/algorithm/sum.hpp>
#include <sharded/kernels/host/square_tree.hpp>

#if defined(__CUDACC__)
#include <sharded/kernels/cuda/square_tree.cuh>
#endif

namespace sharded::detail {
namespace {

/// Gives every kernel here internal linkage.
struct add_terms : add_numbers {};
struct add_squares : add_square_sums {};

struct multiply_pair {
  template <number T>
  SHARDED_FN T operator()(T a, T b) const {
    if constexpr (real_number<T>) {
      return multiply_rounded(a, b);
    } else {
      // Promotion would make a narrow product signed, and let it overflow.
      return static_cast<T>(std::common_type_t<T, unsigned>{a} * b);
    }
  }
};

template <real_number T>
struct store_square_root {
  T* target;
  SHARDED_FN void operator()(const square_sum<T>& total) const { *target = total.root(); }
};

}  // namespace

template <number T>
void summation<T>::sum(const result_call& call, const raw_array& in) {
  run_reduction<T>(call, zip(reads(array_access::make<T>(in))), pass_through{},
                   start_of_sum<T>(in.global_size()), add_terms{},
                   store_result<T>{call.target<T>()});
}

template <number T>
void summation<T>::dot(const result_call& call, const raw_array& x, const raw_array& y) {
  run_reduction<T>(call, zip(reads(array_access::make<T>(x)), reads(array_access::make<T>(y))),
                   multiply_pair{}, start_of_sum<T>(x.global_size()), add_terms{},
                   store_result<T>{call.target<T>()});
}

template <real_number T>
void norm2_reals(const result_call& call, const sharded_array<T>& in) {
  run_reduction<square_sum<T>>(call, zip(reads(in)), square_leaf_with_shortcut{}, square_sum<T>{},
                               add_squares{}, store_square_root<T>{call.target<T>()});
}

template struct summation<std::uint8_t>;
template struct summation<std::uint16_t>;
template struct summation<std::uint32_t>;
template struct summation<std::uint64_t>;
template struct summation<float>;
template struct summation<double>;
template void norm2_reals(const result_call&, const sharded_array<float>&);
template void norm2_reals(const result_call&, const sharded_array<double>&);

}  // namespace sharded::detail
