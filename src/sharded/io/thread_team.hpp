#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace sharded::detail {

/// The cores in the calling thread's CPU affinity, or 1 under `ulimit -v` or `ulimit -d`. A
/// thread's stack and `malloc` arena count against those, and stay mapped after it ends: with more
/// threads, a program could fail under a limit higher than one that it runs under.
[[nodiscard]] std::size_t available_threads();

using thread_starter = std::function<std::thread(std::function<void()>)>;

/// A queue of tasks for the thread that owns it, which is member 0, and for any helpers that it
/// adds. The owner runs tasks while it waits, so a team needs no helper. Only the owner calls it.
class thread_team {
 public:
  /// It is given the member that runs it.
  using task = std::function<void(std::size_t)>;

  thread_team(std::size_t most_members, thread_starter start);
  thread_team(const thread_team&) = delete;
  thread_team& operator=(const thread_team&) = delete;
  ~thread_team();

  [[nodiscard]] std::size_t members() const noexcept { return helpers_.size() + 1; }
  [[nodiscard]] std::size_t most_members() const noexcept { return most_members_; }

  /// Adds a helper unless the team is full. One that cannot be started leaves it full.
  void grow();

  [[nodiscard]] std::future<void> submit(task work);

  /// Runs tasks until `result` is ready, and throws what its task threw.
  void wait(std::future<void>& result);

  /// Drops the tasks that have not begun, and waits for the rest.
  void cancel() noexcept;

  /// Calls `work` with each index below `count`. No call outlasts this one, even if one throws.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& work);

 private:
  void serve(std::size_t member);
  void run_first(std::unique_lock<std::mutex>& lock, std::size_t member);

  std::size_t most_members_;
  thread_starter start_;
  std::vector<std::thread> helpers_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable idle_;
  std::deque<std::packaged_task<void(std::size_t)>> queue_;
  std::size_t running_ = 0;
  bool closing_ = false;
};

[[nodiscard]] inline bool is_ready(const std::future<void>& result) {
  return result.wait_for(std::chrono::seconds::zero()) == std::future_status::ready;
}

}  // namespace sharded::detail
