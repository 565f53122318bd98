#pragma once

#include <cerrno>
#include <concepts>
#include <ctime>
#include <system_error>

namespace sharded::bench {

[[nodiscard]] inline double thread_seconds_so_far() {
  timespec now{};
  if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) != 0) {
    throw std::system_error(errno, std::generic_category(), "clock_gettime");
  }
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

/// The processor time that this thread spends in `work`, which other processes hardly affect.
template <std::invocable Work>
[[nodiscard]] double thread_seconds(const Work& work) {
  const double start = thread_seconds_so_far();
  work();
  return thread_seconds_so_far() - start;
}

}  // namespace sharded::bench
