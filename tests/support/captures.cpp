#include "tests/support/captures.hpp"

#include "runtime/group_state.hpp"

#include <future>

namespace sharded::test {

recorded::recorded(const place_group& group, captured_by who, const std::function<void()>& body)
    : group_(&group) {
  if (who == captured_by::library) {
    graph_ = capture(group, body);
    return;
  }
  const stream origin = origin_.emplace(group.make_stream(0, "origin"));
  begin_capture(origin);
  const std::exception_ptr failure = detail::quietly([&] {
    group.fork_from(origin);
    body();
  });
  detail::quietly([&] { group.join_into(origin); });
  graph_ = end_capture(origin);
  if (failure) {
    std::rethrow_exception(failure);
  }
}

void recorded::launch() const {
  if (!origin_) {
    graph_.launch();
    return;
  }
  group_->join_into(*origin_);
  graph_.launch(*origin_);
  group_->fork_from(*origin_);
}

std::optional<capture_error_kind> fault_of(const std::function<void()>& call,
                                           std::string_view words) {
  try {
    call();
  } catch (const capture_error& thrown) {
    if (thrown.code() != error_code::capture ||
        std::string_view(thrown.what()).find(words) == std::string_view::npos) {
      throw;
    }
    return thrown.kind();
  }
  return std::nullopt;
}

void on_another_thread(const std::function<void()>& call) {
  std::async(std::launch::async, call).get();
}

}  // namespace sharded::test
