#pragma once

#include "runtime/backend.hpp"
#include "spec/model/stream_program.hpp"

#include <cstddef>
#include <memory>
#include <optional>

namespace sharded::test {

/// The oracle's view of a run.
struct recording {
  model::stream_program program{};
  /// What the oracle has found since this was last cleared.
  model::stream_program::findings findings{};
  /// The wait that the oracle is not told of, as `sim::call_counts::waits` numbers it.
  std::optional<std::size_t> dropped_wait{};
  /// Whether a retired range was waiting to be unmapped when an allocation last failed.
  bool could_reclaim = false;
  std::size_t largest_host_copy = 0;  ///< In bytes, in either direction.
};

/// Passes every call on to a simulator, and tells the oracle of it. For one thread; `into` must
/// outlive the result.
[[nodiscard]] std::unique_ptr<detail::backend> record_calls(
    std::unique_ptr<detail::backend> simulator, recording& into);

}  // namespace sharded::test
