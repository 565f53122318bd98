#include "sim/failures.hpp"

#include <algorithm>
#include <ostream>

namespace sharded::detail::simulated {
namespace {

class watched_hazard final : public sim::hazard_error {
 public:
  watched_hazard(const sim::hazard_error& hazard, std::shared_ptr<const void> token) noexcept
      : hazard_error(hazard), token_(std::move(token)) {}

 private:
  std::shared_ptr<const void> token_;
};

}  // namespace

void failures::keep_current(failure_source source) noexcept {
  std::exception_ptr thrown = std::current_exception();
  try {
    kept_.push_back({source, std::move(thrown)});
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

void failures::throw_oldest() {
  throw_and_forget(kept_.begin());
}

void failures::throw_oldest_of_a_task() {
  throw_and_forget(std::ranges::find(kept_, failure_source::task, &failure::source));
}

void failures::throw_and_forget(const std::deque<failure>::iterator& position) {
  if (position != kept_.end()) {
    const std::exception_ptr thrown = position->thrown;
    kept_.erase(position);
    std::rethrow_exception(thrown);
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
