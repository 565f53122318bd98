#pragma once

#include <chrono>
#include <concepts>
#include <condition_variable>
#include <cstddef>
#include <mutex>

namespace sharded::detail {

/// A recursive mutex that can wait for a condition at any depth.
class group_mutex {
 public:
  void lock() {
    mutex_.lock();
    ++depth_;
  }
  void unlock() noexcept {
    --depth_;
    mutex_.unlock();
  }

  /// The mutex is held. Other threads can take it meanwhile.
  template <std::predicate Condition>
  void wait_until(const Condition& holds) {
    const std::size_t depth = depth_;
    while (depth_ > 1) {
      unlock();
    }
    changed_.wait(*this, holds);
    while (depth_ < depth) {
      lock();
    }
  }
  /// The same for a limited time, unless an outer call of this thread counts on the mutex too.
  template <std::predicate Condition>
  void give_way(std::chrono::milliseconds longest, const Condition& until) {
    if (depth_ == 1 && !until()) {
      changed_.wait_for(*this, longest, until);
    }
  }
  void notify() noexcept { changed_.notify_all(); }

 private:
  std::recursive_mutex mutex_;
  std::size_t depth_ = 0;
  std::condition_variable_any changed_;
};

}  // namespace sharded::detail
