#pragma once

#include <sharded/comm/rank_call.hpp>

#include <string>

namespace sharded::detail {

/// The calls made in one guard, and the way that they reach the other ranks.
class guarded_calls {
 public:
  guarded_calls() = default;
  guarded_calls(const guarded_calls&) = delete;
  guarded_calls& operator=(const guarded_calls&) = delete;
  virtual ~guarded_calls() = default;

  /// A call that is refused is not kept.
  virtual void add(rank_call call) = 0;
  virtual void enqueue() const = 0;
  /// The ranks that have made a call, in words. Empty if none has.
  [[nodiscard]] virtual std::string callers() const = 0;
};

}  // namespace sharded::detail
