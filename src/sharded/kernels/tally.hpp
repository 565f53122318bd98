#pragma once

#include <sharded/kernels/entries.hpp>

#if defined(__CUDACC__)
#include <sharded/kernels/cuda/tally.cuh>
#endif

#include <algorithm>
#include <cstddef>

namespace sharded::detail {
inline namespace SHARDED_COMPILER_MODE {

/// Writes how many of `count` samples, which is not zero, fall in each bin. `bin_of` gives `bins`
/// for a sample in none.
template <class Sample, class Binning>
struct tally_twin {
  const Sample* samples;
  std::size_t count;
  Binning bin_of;
  std::size_t* tallies;
  std::size_t bins;

  void on_host(const host_launch& /*launch*/) const {
    // A local copy, or every increment would make the loop reload the members.
    const tally_twin job = *this;
    std::fill_n(job.tallies, job.bins, 0);
    for (std::size_t i = 0; i < job.count; ++i) {
      if (const std::size_t bin = job.bin_of(job.samples[i]); bin < job.bins) {
        ++job.tallies[bin];
      }
    }
  }

#if defined(__CUDACC__)
  void on_device(const device_launch& launch) const {
    device::tally(launch, samples, count, bin_of, tallies, bins);
  }
#endif
};

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded::detail
