#pragma once

#include <sharded/algorithm/scratch.hpp>
#include <sharded/array/raw_array.hpp>
#include <sharded/kernels/workspace.hpp>
#include <sharded/places/batch.hpp>

#include <cstddef>
#include <functional>

// Temporary memory for calls that are written without their element type.
namespace sharded::detail {

/// Room for `count` elements from the group's scratch, whatever their alignment.
[[nodiscard]] region take_elements(scratch& loan, std::size_t place, std::size_t count,
                                   element_type type);

/// A `buffer` whose element type is a value. Copies share the memory.
class temporary {
 public:
  temporary() = default;
  temporary(const stream& home, std::size_t count, element_type type, const origin& from);

  [[nodiscard]] region memory() const noexcept;

 private:
  raw_array array_;
};

/// A task whose device entry needs a `workspace`, and that memory. Keep it until its batch has run.
class workspace_task {
 public:
  /// Asks the entry for its need and allocates that, or throws if the backend cannot run it.
  workspace_task(const stream& on, const origin& from,
                 const std::function<task_entries(const workspace&)>& make);

  /// Adds the task, once, and declares the workspace.
  step& add_to(batch& work);

 private:
  stream on_;
  temporary memory_;
  task_entries entries_;
};

}  // namespace sharded::detail
