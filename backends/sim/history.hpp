#pragma once

#include "sim/byte_runs.hpp"
#include "sim/ordering.hpp"

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace sharded::detail::simulated {

/// An earlier access that a new one is not ordered after.
struct conflict {
  step_ptr earlier;
  access_mode mode;
  interval bytes;  ///< The first run that the two share.
};

/// The accesses to some memory that may still be in flight.
///
/// Whatever follows a stream's latest access to a byte follows its earlier ones too, so only the
/// latest of each mode and stream is kept, until the host has waited for them.
class history {
 public:
  /// The latest write or update that `now` does not follow; failing that, unless `mode` is a read,
  /// the latest such read.
  [[nodiscard]] std::optional<conflict> find_conflict(const byte_runs& runs, access_mode mode,
                                                      const vector_clock& now) const;
  void add(const byte_runs& runs, access_mode mode, const step_ptr& by);

 private:
  // The reads, the writes or the updates of one stream.
  class track {
   public:
    track(access_mode mode, step_ptr latest) noexcept : mode_(mode), latest_(std::move(latest)) {}

    [[nodiscard]] access_mode mode() const noexcept { return mode_; }
    [[nodiscard]] const step& latest() const noexcept { return *latest_; }

    void add(const byte_runs& runs, const step_ptr& by);
    // Replaces `found` with any later conflict.
    void search(const byte_runs& runs, const vector_clock& now,
                std::optional<conflict>& found) const;

   private:
    struct piece {
      address end;
      step_ptr by;
    };

    void cut_at(address at);
    void forget_finished();

    access_mode mode_;
    step_ptr latest_;
    std::map<address, piece> pieces_;  // Disjoint, by first address.
    std::map<byte_runs, step_ptr> strided_;
    std::size_t size_after_forgetting_ = 0;
  };

  // Searches the reads, or else the writes and the updates.
  [[nodiscard]] std::optional<conflict> search(const byte_runs& runs, access_mode earlier,
                                               const vector_clock& now) const;

  std::vector<track> tracks_;
};

}  // namespace sharded::detail::simulated
