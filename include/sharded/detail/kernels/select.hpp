#pragma once

#include <sharded/detail/kernels/entries.hpp>
#include <sharded/detail/kernels/host/select.hpp>

#if defined(__CUDACC__)
#include <sharded/detail/kernels/cuda/select.cuh>
#endif

#include <cstddef>
#include <cstdint>
#include <functional>

namespace sharded::detail {

enum class select_target : std::uint8_t { in_place, elsewhere };
enum class select_rule : std::uint8_t { keep_matches, drop_matches };

using erased_select = std::function<task_entries(const select_request&)>;

inline namespace SHARDED_COMPILER_MODE {

template <class T, class Predicate, select_target Target>
struct select_kernel {
  select_request request;
  Predicate predicate;
  bool wanted;

  void on_host(const host_launch& /*launch*/) const {
    host::select<T>(request, [this](const T* in, std::size_t i) {
      return static_cast<bool>(predicate(in[i])) == wanted;
    });
  }
#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const {
    const device::cub_predicate<T, Predicate> test{{predicate}, wanted};
    if constexpr (Target == select_target::in_place) {
      device::select_in_place(launch, request, test);
    } else {
      device::select_into(launch, request, test);
    }
  }
#endif
};

template <class T, class Equal>
struct unique_kernel {
  select_request request;
  Equal equal;

  void on_host(const host_launch& /*launch*/) const {
    host::select<T>(request, [this](const T* in, std::size_t i) {
      return starts_run(in, i, static_cast<const T*>(request.previous), equal);
    });
  }
#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const {
    device::unique_in_place<T>(launch, request, equal);
  }
#endif
};

// Each result borrows its callable.

template <class T, select_target Target, class Predicate>
[[nodiscard]] erased_select erase_select(const Predicate& predicate, select_rule rule) {
  return [&predicate, rule](const select_request& request) {
    return make_entries(
        select_kernel<T, Predicate, Target>{request, predicate, rule == select_rule::keep_matches});
  };
}

template <class T, class Equal>
[[nodiscard]] erased_select erase_unique(const Equal& equal) {
  return [&equal](const select_request& request) {
    return make_entries(unique_kernel<T, Equal>{request, equal});
  };
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded::detail
