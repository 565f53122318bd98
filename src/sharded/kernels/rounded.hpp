#pragma once

#include <sharded/core/config.hpp>

#include <concepts>

// Arithmetic that no compiler may fuse, so that a CPU and a GPU round at the same steps.
namespace sharded::detail {

/// The value, hidden from the host optimizer: a multiplication that produced it cannot be fused
/// into an addition that uses it. On the device `add_rounded` gives that guarantee.
template <std::floating_point T>
[[nodiscard]] SHARDED_FN inline T rounded(T value) noexcept {
#if defined(__CUDA_ARCH__)
#elif defined(__x86_64__)
  asm("" : "+x"(value));
#elif defined(__aarch64__)
  asm("" : "+w"(value));
#else
  asm("" : "+m"(value));
#endif
  return value;
}

}  // namespace sharded::detail

namespace sharded {

/// `a * b` and `a + b`, each rounded by itself. A callable that uses them for its products and sums
/// gives the same bits on both backends.
[[nodiscard]] SHARDED_FN inline float multiply_rounded(float a, float b) noexcept {
#if defined(__CUDA_ARCH__)
  return __fmul_rn(a, b);
#else
  return detail::rounded(a * b);
#endif
}

[[nodiscard]] SHARDED_FN inline double multiply_rounded(double a, double b) noexcept {
#if defined(__CUDA_ARCH__)
  return __dmul_rn(a, b);
#else
  return detail::rounded(a * b);
#endif
}

[[nodiscard]] SHARDED_FN inline float add_rounded(float a, float b) noexcept {
#if defined(__CUDA_ARCH__)
  return __fadd_rn(a, b);
#else
  return a + b;
#endif
}

[[nodiscard]] SHARDED_FN inline double add_rounded(double a, double b) noexcept {
#if defined(__CUDA_ARCH__)
  return __dadd_rn(a, b);
#else
  return a + b;
#endif
}

}  // namespace sharded
