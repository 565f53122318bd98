#pragma once

#include <compare>
#include <cstddef>

namespace sharded::detail::vendor {

/// What some releases need of the arrays.
inline constexpr std::size_t safe_alignment = 16;

/// Of the cuSPARSE library, whose major number is 12 in CUDA 13 too.
struct library_version {
  int major;
  int minor;
  int patch;

  friend auto operator<=>(const library_version&, const library_version&) = default;
};

/// What a release of cuSPARSE gets wrong, or does not promise.
struct known_faults {
  bool spmv_needs_alignment;  ///< Of y, to 16 bytes.
  bool spmv_fails_when_thin;  ///< With one row or one column.
  bool spmv_may_read_y;       ///< When beta is zero. No release promises not to.
  bool spmm_needs_alignment;  ///< Of every array and leading dimension, to 16 bytes.
  bool spmm_alg3_varies;      ///< From run to run. Nothing can be done about it.
  bool spmm_fails_when_wide;
  bool fails_near_index_limit;

  friend bool operator==(const known_faults&, const known_faults&) = default;
};

[[nodiscard]] constexpr known_faults faults_of(library_version version) noexcept {
  constexpr library_version cuda_13_0{12, 6, 2};
  constexpr library_version cuda_13_0_update_1{12, 6, 3};
  constexpr library_version cuda_13_1{12, 7, 2};
  constexpr library_version cuda_13_1_update_1{12, 7, 3};
  return {.spmv_needs_alignment = version < cuda_13_0,
          .spmv_fails_when_thin = version < cuda_13_0_update_1,
          // The one release that the conformance run has shown to leave y unread.
          .spmv_may_read_y = version != cuda_13_0_update_1,
          .spmm_needs_alignment = version < cuda_13_1,
          .spmm_alg3_varies = version < cuda_13_1,
          .spmm_fails_when_wide = version < cuda_13_1_update_1,
          .fails_near_index_limit = version < cuda_13_1};
}

/// Those of the library that this process has loaded.
[[nodiscard]] const known_faults& present_faults();

}  // namespace sharded::detail::vendor
