#pragma once

#include "comm/transport.hpp"

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace sharded::detail {

/// The calls of ranks that are all in this process. A rank's nth collective goes with the nth of
/// every other, and its nth send to a peer with that peer's nth receive from it.
class call_matcher final : public call_group {
 public:
  explicit call_matcher(std::size_t ranks) : collectives_(ranks) {}

  /// Refuses a call that disagrees with one that it goes with, and then does not keep it.
  void add(rank_call call) override;
  /// Refuses, with nothing enqueued, if a call lacks its match or overwrites what another uses.
  void enqueue() const override;
  [[nodiscard]] std::string callers() const override;

 private:
  struct channel {
    std::vector<rank_call> sends;
    std::vector<rank_call> receives;
  };

  void add_collective(rank_call call);
  void add_message(rank_call call);
  void check_complete() const;
  [[nodiscard]] std::vector<const rank_call*> all_calls() const;

  std::vector<std::vector<rank_call>> collectives_;                  ///< Of each rank.
  std::map<std::pair<std::size_t, std::size_t>, channel> channels_;  ///< Sender, receiver.
};

}  // namespace sharded::detail
