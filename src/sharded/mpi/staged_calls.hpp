#pragma once

#include <sharded/array/host_buffer.hpp>
#include <sharded/comm/guarded_calls.hpp>
#include <sharded/mpi/process_set.hpp>

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace sharded::detail {

/// What the guards of one MPI rank share.
struct rank_staging {
  std::shared_ptr<const process_set> processes;
  host_buffer memory{};
};

/// The calls of this process's rank. What they send is copied to pinned memory, passed by MPI, and
/// copied or folded out of pinned memory, each on the call's stream.
class staged_calls final : public guarded_calls {
 public:
  explicit staged_calls(std::shared_ptr<rank_staging> staging) noexcept
      : staging_(std::move(staging)) {}

  /// Refuses under capture.
  void add(rank_call call) override;
  /// Blocks. What it refuses before the exchange sends nothing, and what it refuses after it writes
  /// nothing.
  void enqueue() const override;
  [[nodiscard]] std::string callers() const override;

 private:
  std::shared_ptr<rank_staging> staging_;
  std::vector<rank_call> calls_;
};

}  // namespace sharded::detail
