#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

namespace sharded::detail {

enum class access_mode : std::uint8_t {
  read,    ///< The bytes must have been written before.
  write,   ///< The old contents are not read.
  update,  ///< Read, then written.
};

/// Memory that a task touches: `count` runs of `bytes` bytes, whose starts are `stride` bytes
/// apart. Make one with `reads`, `writes` or `updates`.
struct memory_access {
  access_mode mode = access_mode::read;
  const void* first = nullptr;
  std::size_t bytes = 0;
  std::size_t count = 1;
  std::size_t stride = 0;
};

/// The public call that caused something, for errors and hazard reports.
struct origin {
  std::string_view label{};  ///< A string literal, so it can be kept.
  std::source_location where{};
};

enum class copy_kind : std::uint8_t { host_to_place, place_to_host, place_to_place };

struct copy_request {
  copy_kind kind = copy_kind::place_to_place;
  void* to = nullptr;
  const void* from = nullptr;
  std::size_t bytes = 0;
  /// Set if the host side is the program's and the call returns to it without waiting: the
  /// alignment of its elements.
  std::optional<std::size_t> left_in_flight{};
};

}  // namespace sharded::detail

// CUDA's own name for what a cudaStream_t points to. Declaring it needs no CUDA header.
struct CUstream_st;  // NOLINT(readability-identifier-naming)

namespace sharded {

/// The same type as `cudaStream_t`.
using native_stream = CUstream_st*;

namespace detail {

/// What the simulator hands a task when its turn comes.
struct host_launch {
  /// Picks the order of an elementwise task's indices. Zero means ascending.
  std::uint64_t index_seed = 0;
};

/// What the CUDA backend hands a task, with the stream's device current.
struct device_launch {
  native_stream stream = nullptr;
  /// The place's SMs. The device attribute counts the whole GPU, even inside a green context.
  std::size_t sm_count = 0;
};

/// What the simulator's clock charges for.
struct workload {
  std::size_t bytes = 0;
  std::size_t rows = 0;
  std::size_t nonzeros = 0;
  std::size_t scattered_gathers = 0;
};

enum class wanted_entries : std::uint8_t { both, device };

/// The two forms of one piece of work. Both own copies of what they use.
struct task_entries {
  /// Does the work, long after `submit` has returned.
  std::function<void(const host_launch&)> host{};
  /// Enqueues the work, during `submit`. Empty when a host compiler built the task.
  std::function<void(const device_launch&)> device{};
  /// Whether the device entry makes no call that a capture elsewhere forbids, such as `cudaMalloc`.
  bool only_launches = false;
};

/// The unit of work that crosses the backend interface.
struct task {
  std::string label{};
  std::source_location where{};  ///< The user's call.
  std::vector<memory_access> accesses{};
  task_entries entries{};
  std::optional<workload> load{};  ///< When unset, the declared bytes.
  bool is_users = false;           ///< A `launch`, whose accesses the program declared.
};

}  // namespace detail
}  // namespace sharded
