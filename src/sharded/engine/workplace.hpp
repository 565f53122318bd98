#pragma once

#include <sharded/array/raw_array.hpp>
#include <sharded/kernels/workspace.hpp>
#include <sharded/seam/task.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

namespace sharded::detail {

/// Temporary memory. It is freed in its stream's order when the last copy ends, so keep one until
/// the work that uses it has been enqueued.
struct lease {
  region memory{};
  std::shared_ptr<const void> owner{};
};

/// A stream, and where the temporaries of its work come from.
struct workplace {
  stream on;
  std::function<lease(std::size_t count, element_type type)> allocate;
};

/// Over a memory resource. A failure to free is left for `place_group::check`.
[[nodiscard]] workplace make_workplace(
    const stream& on, std::string_view call,
    const std::function<void*(std::size_t bytes, std::size_t alignment)>& allocate,
    const std::function<void(void*, std::size_t bytes, std::size_t alignment)>& deallocate);

/// The bytes of `workspace` that a task needs. Throws if the backend cannot run it.
[[nodiscard]] std::size_t measure_workspace(
    const stream& on, const origin& from,
    const std::function<task_entries(const workspace&)>& make);

}  // namespace sharded::detail
