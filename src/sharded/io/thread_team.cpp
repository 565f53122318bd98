#include <sharded/io/thread_team.hpp>

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <utility>

namespace sharded::detail {

std::size_t available_threads() {
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) {
      return 1;
    }
  }
  // One set holds 1,024 CPUs, and Linux allows 8,192.
  std::array<cpu_set_t, 8> sets{};
  if (sched_getaffinity(0, sizeof(sets), sets.data()) != 0) {
    return 1;
  }
  return static_cast<std::size_t>(CPU_COUNT_S(sizeof(sets), sets.data()));
}

thread_team::thread_team(std::size_t most_members, thread_starter start)
    : most_members_(std::max<std::size_t>(most_members, 1)), start_(std::move(start)) {
  helpers_.reserve(most_members_ - 1);
}

thread_team::~thread_team() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  has_work_.notify_all();
  for (std::thread& helper : helpers_) {
    helper.join();
  }
}

void thread_team::grow() {
  if (members() == most_members_) {
    return;
  }
  try {
    helpers_.push_back(start_([this, member = members()] { serve(member); }));
  } catch (const std::exception&) {
    most_members_ = members();
  }
}

std::future<void> thread_team::submit(task work) {
  std::packaged_task<void(std::size_t)> packaged(std::move(work));
  std::future<void> result = packaged.get_future();
  {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(packaged));
  }
  has_work_.notify_one();
  return result;
}

void thread_team::wait(std::future<void>& result) {
  for (std::unique_lock lock(mutex_); !queue_.empty() && !is_ready(result);) {
    run_first(lock, 0);
  }
  result.get();
}

void thread_team::cancel() noexcept {
  std::unique_lock lock(mutex_);
  queue_.clear();
  idle_.wait(lock, [this] { return running_ == 0; });
}

void thread_team::for_each(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto share = [&](std::size_t) {
    for (std::size_t index = next++; index < count; index = next++) {
      work(index);
    }
  };
  std::vector<std::future<void>> results(std::min(members(), count));
  try {
    std::ranges::generate(results, [&] { return submit(share); });
    for (std::future<void>& result : results) {
      wait(result);
    }
  } catch (...) {
    cancel();
    throw;
  }
}

void thread_team::serve(std::size_t member) {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [this] { return closing_ || !queue_.empty(); });
    if (closing_) {
      return;
    }
    run_first(lock, member);
  }
}

void thread_team::run_first(std::unique_lock<std::mutex>& lock, std::size_t member) {
  std::packaged_task<void(std::size_t)> first = std::move(queue_.front());
  queue_.pop_front();
  ++running_;
  lock.unlock();
  first(member);
  lock.lock();
  if (--running_ == 0) {
    idle_.notify_one();
  }
}

}  // namespace sharded::detail
