#include "sim/failures.hpp"

#include <algorithm>
#include <ostream>
#include <string_view>
#include <utility>

namespace sharded::detail::simulated {
namespace {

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

}  // namespace sharded::detail::simulated
