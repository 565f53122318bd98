#pragma once

#include <sharded/seam/access.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace sharded::detail {

class lane;

/// The calls on some memory that may not have finished. It is how calls on containers take effect
/// in program order. The group's mutex guards it.
class history {
 public:
  /// Makes `later` wait for every use that conflicts with an access in this mode.
  void order(lane& later, access_mode mode) const;
  /// Starts a write that `order` has put after every use so far, so those can be forgotten.
  void forget_uses() noexcept;
  /// Remembers an access that ends with the lane's tick.
  void note(const std::shared_ptr<lane>& by, std::uint64_t tick, access_mode mode);
  /// Counts everything now on the lane as a write, after every use so far.
  void claim(const std::shared_ptr<lane>& by);

 private:
  /// Keeps one read a lane, and none that the host knows to have finished. Without this, an array
  /// that is only ever read would keep every stream that read it.
  void forget_finished_readers();

  struct use {
    std::shared_ptr<lane> by;
    std::uint64_t tick = 0;
  };

  std::vector<use> writes_;  ///< Those of the last call that wrote.
  std::vector<use> reads_;   ///< Since then.
  std::size_t reads_kept_ = 0;
};

}  // namespace sharded::detail
