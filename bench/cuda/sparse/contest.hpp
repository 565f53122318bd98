#pragma once

#include <sharded/sparse/sharded_csr.hpp>

#include "bench/cuda/sparse/answer.hpp"
#include "bench/support/whole_gpu_spmv.hpp"

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

namespace sharded::bench {

/// The GPU, whole and in two.
struct rig {
  /// Measured: bytes read plus bytes written.
  double bytes_per_microsecond;
  place_group group = place_group::by_green_contexts(2);
  /// Of the whole GPU. Every time is taken by events on it.
  owned<cudaStream_t> stream = make_stream();
};

/// A time is the median of `samples` runs of `calls` calls back to back.
struct effort {
  int calls = 20;
  std::size_t samples = 7;
};

/// Puts that many calls on the GPU, after what is on the rig's stream and before what follows.
using enqueuer = std::function<void(int calls)>;

[[nodiscard]] inline enqueuer repeated(std::function<void()> call) {
  return [call = std::move(call)](int calls) {
    for (int i = 0; i < calls; ++i) {
      call();
    }
  };
}

/// Products of which each reads the result of the one before: from x to y, and then between y and
/// z.
template <class Vector, std::invocable<Vector&, Vector&> Multiply>
[[nodiscard]] enqueuer chained(Vector& x, Vector& y, Vector& z, Multiply multiply) {
  return [&, multiply](int calls) {
    multiply(x, y);
    for (int i = 1; i < calls; ++i) {
      multiply(i % 2 != 0 ? y : z, i % 2 != 0 ? z : y);
    }
  };
}

/// One matrix, on the whole GPU and on the places.
template <sparse_value T>
struct contest {
  /// `host` is the problem's matrix in `T`.
  contest(const rig& on, const problem& task, const host_csr<T>& host)
      : gpu(&on),
        answer(task, on.stream.get()),
        whole(host, std::vector<T>(task.x.begin(), task.x.end()), on.stream.get()),
        matrix(on.group, host) {}

  /// Microseconds for one call, once one call has given the right output.
  [[nodiscard]] double check_and_time(std::span<const dense_block<T>> output,
                                      const enqueuer& enqueue, std::string_view source,
                                      effort runs) const {
    answer.require(output, [&] { enqueue(1); }, source);
    return median_microseconds(gpu->stream.get(), enqueue, runs.calls, runs.samples);
  }

  /// Of the three arrays, with 32-bit offsets.
  [[nodiscard]] std::size_t storage_bytes() const {
    return (matrix.nnz() * sizeof(T)) + ((matrix.nnz() + matrix.rows() + 1) * sizeof(std::int32_t));
  }

  const rig* gpu;
  device_answer<T> answer;
  whole_gpu_spmv<T> whole;
  sharded_csr<T> matrix;
};

}  // namespace sharded::bench
