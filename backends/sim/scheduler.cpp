#include "sim/scheduler.hpp"

#include <algorithm>
#include <list>
#include <ostream>
#include <string_view>
#include <utility>
#include <vector>

namespace sharded::detail::simulated {
namespace {

constexpr std::size_t max_backlog = 4096;

class watched_hazard final : public sim::hazard_error {
 public:
  watched_hazard(const sim::hazard_error& hazard, std::shared_ptr<const void> token) noexcept
      : hazard_error(hazard), token_(std::move(token)) {}

 private:
  std::shared_ptr<const void> token_;
};

/// Lasts as long as the thread. It is empty in the destructors that run after that of the token.
std::weak_ptr<const void> this_threads_token() {
  thread_local bool has_ended = false;
  struct holder {
    holder() = default;
    holder(const holder&) = delete;
    holder& operator=(const holder&) = delete;
    ~holder() { has_ended = true; }

    std::shared_ptr<const bool> token = std::make_shared<const bool>();
  };
  if (has_ended) {
    return {};
  }
  thread_local const holder held;
  return held.token;
}

}  // namespace

caller caller::at(std::source_location where) {
  return {.where = where, .thread = this_threads_token()};
}

bool caller::same_as(const caller& other) const noexcept {
  return where.line() == other.where.line() && where.column() == other.where.column() &&
         std::string_view(where.file_name()) == other.where.file_name() &&
         !thread.owner_before(other.thread) && !other.thread.owner_before(thread);
}

bool caller::is_elsewhere() const {
  const std::shared_ptr<const void> running = thread.lock();
  return running && running != this_threads_token().lock();
}

void failures::keep_current(std::optional<caller> of_task) noexcept {
  std::exception_ptr thrown = std::current_exception();
  try {
    kept_.push_back({std::move(of_task), std::move(thrown)});
  } catch (const std::bad_alloc&) {
    return;  // With no memory for the failure, the next call will have its own to throw.
  }
}

void failures::throw_now(const sim::hazard_error& hazard) {
  const auto token = std::make_shared<const bool>();
  thrown_hazard_ = token;
  throw watched_hazard(hazard, token);
}

bool failures::unwinding_from_hazard() const noexcept {
  return std::uncaught_exceptions() != 0 && !thrown_hazard_.expired();
}

bool failures::has_one_of_a_task() const {
  return std::ranges::any_of(kept_, &failure::is_for_a_wait);
}

void failures::throw_oldest() {
  throw_and_forget(kept_.begin());
}

void failures::throw_oldest_of_a_task() {
  throw_and_forget(std::ranges::find_if(kept_, &failure::is_for_a_wait));
}

void failures::throw_and_forget(const std::deque<failure>::iterator& position) {
  if (position != kept_.end()) {
    const failure first = std::move(*position);
    kept_.erase(position);
    std::erase_if(kept_, [&first](const failure& other) {
      return first.of_task && other.of_task && first.of_task->same_as(*other.of_task);
    });
    std::rethrow_exception(first.thrown);
  }
}

void failures::print(std::ostream& log) const {
  for (const failure& kept : kept_) {
    log << "sharded: a simulated group ended with a failure that group.check() would have "
           "thrown:\n";
    try {
      std::rethrow_exception(kept.thrown);
    } catch (const std::exception& thrown) {
      log << thrown.what() << '\n';
    } catch (...) {
      log << "a task threw something that is not a std::exception\n";
    }
  }
}

struct scheduler::item {
  host_entry work{};  // Empty for a wait.
  caller by{};
  position awaited{};
  std::uint64_t serial = 0;
};

struct scheduler::queue {
  std::list<item> items;
  std::uint64_t done = 0;
  // Queues that are stopped until `done` reaches the key.
  std::multimap<std::uint64_t, std::shared_ptr<queue>> waiters;
};

bool scheduler::reached(const position& goal) noexcept {
  return !goal.of || goal.of->done >= goal.count;
}

scheduler::position scheduler::make_queue() {
  return {.of = std::make_shared<queue>()};
}

void scheduler::push(position& end, host_entry work, caller by) {
  append(end, {.work = std::move(work), .by = std::move(by)});
}

void scheduler::push_wait(position& end, const position& awaited) {
  if (!reached(awaited)) {
    append(end, {.awaited = awaited});
  }
}

void scheduler::run_until(const position& goal) {
  while (!inside_task_ && !reached(goal)) {
    run_one();
  }
}

void scheduler::run_all() {
  run_while_more_than(0);
}

void scheduler::append(position& end, item next) {
  next.serial = ++appended_;
  end.of->items.push_back(std::move(next));
  ++end.count;
  ++backlog_;
  if (end.of->items.size() == 1) {
    settle(end.of);
  }
  if (backlog_ > max_backlog) {
    run_while_more_than(max_backlog / 2);
  }
}

// Takes a queue with a new first item past its satisfied waits, until it is empty, ready or
// stopped, and then does the same for the queues that this releases.
void scheduler::settle(std::shared_ptr<queue> changed) {
  std::vector<std::shared_ptr<queue>> unsettled;
  unsettled.push_back(std::move(changed));
  while (!unsettled.empty()) {
    const std::shared_ptr<queue> current = std::move(unsettled.back());
    unsettled.pop_back();
    std::list<item>& items = current->items;
    while (!items.empty() && !items.front().work && reached(items.front().awaited)) {
      items.pop_front();
      ++current->done;
      --backlog_;
    }
    auto& waiters = current->waiters;
    while (!waiters.empty() && waiters.begin()->first <= current->done) {
      unsettled.push_back(std::move(waiters.extract(waiters.begin()).mapped()));
    }
    if (items.empty()) {
      continue;
    }
    if (const item& first = items.front(); first.work) {
      ready_.emplace(std::pair(draw(), first.serial), current);
    } else {
      first.awaited.of->waiters.emplace(first.awaited.count, current);
    }
  }
}

void scheduler::run_while_more_than(std::size_t backlog) {
  while (!inside_task_ && backlog_ > backlog) {
    run_one();
  }
}

// A wait is only ever for earlier work, so something is ready whenever there is a backlog.
void scheduler::run_one() {
  const std::shared_ptr<queue> chosen = std::move(ready_.extract(ready_.begin()).mapped());
  // Destroyed last, when the queues are in order again.
  const host_entry work = std::move(chosen->items.front().work);
  inside_task_ = true;
  try {
    if (chosen->items.front().serial > dropped_until_) {
      work({.index_seed = draw()});
    }
  } catch (...) {
    failures_->keep_current(chosen->items.front().by);
  }
  inside_task_ = false;
  chosen->items.pop_front();
  ++chosen->done;
  --backlog_;
  settle(chosen);
}

// SplitMix64, made never to give zero. With seed zero it gives nothing else.
std::uint64_t scheduler::draw() noexcept {
  if (seed_ == 0) {
    return 0;
  }
  std::uint64_t mixed = random_state_ += 0x9e3779b97f4a7c15U;
  mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
  mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
  return (mixed ^ (mixed >> 31U)) | 1U;
}

}  // namespace sharded::detail::simulated
