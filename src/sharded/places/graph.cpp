#include <sharded/places/factory.hpp>
#include <sharded/places/graph.hpp>
#include <sharded/places/graph_state.hpp>
#include <sharded/places/quietly.hpp>
#include <sharded/places/sequencer.hpp>

#include <utility>

namespace sharded {

struct detail::graph_access {
  [[nodiscard]] static graph make(group_state& group, graph_footprint footprint,
                                  std::unique_ptr<graph_handle> nodes) {
    graph made;
    made.state_ = std::make_unique<graph_state>(group.shared_from_this(), std::move(footprint),
                                                std::move(nodes));
    return made;
  }
};

graph::graph() noexcept = default;
graph::graph(graph&& other) noexcept = default;
graph& graph::operator=(graph&& other) noexcept = default;
graph::~graph() = default;

detail::graph_state& graph::state() const {
  if (!state_) {
    detail::refuse("graph::launch", "the graph was moved from or never captured; assign one first");
  }
  return *state_;
}

void graph::launch(site where) const {
  launch(state().group().pooled(0, 0), where);
}

void graph::launch(const any_stream& on, site where) const {
  constexpr std::string_view call = "graph::launch";
  state().launch(detail::stream_access::lane_in(state().group(), on, call),
                 {.label = call, .where = where});
}

bool graph::is_stale() const noexcept {
  return !state_ || state_->is_stale();
}

namespace {

/// Runs `fill` in a capture, which then ends whatever happens. The group's lock is held.
graph record_graph(detail::group_state& group,
                   const std::function<void(detail::recording&)>& fill) {
  detail::recording& record = group.captures().begin();
  const std::exception_ptr failure = detail::quietly([&] { fill(record); });
  graph made;
  const std::exception_ptr late = detail::quietly([&] {
    std::unique_ptr<detail::graph_handle> nodes = group.captures().end();
    made = detail::graph_access::make(group, record.footprint(), std::move(nodes));
  });
  group.captures().forget();
  if (failure || late) {
    std::rethrow_exception(failure ? failure : late);
  }
  return made;
}

}  // namespace

graph capture(located<place_group> group, const std::function<void()>& body) {
  // The body may move or destroy the group.
  const auto state = detail::group_access::state(*group).shared_from_this();
  if (!body) {
    detail::refuse("capture", "the body is an empty std::function; give it the calls to record");
  }
  auto lock = state->lock();
  state->captures().await_other_threads();
  return record_graph(*state, [&](detail::recording& record) {
    state->join_streams(record);
    lock.unlock();
    const std::exception_ptr failure = detail::quietly(body);
    lock.lock();
    if (failure) {
      std::rethrow_exception(failure);
    }
  });
}

graph detail::capture_unseen(located<place_group> group, const std::function<void()>& body) {
  const auto state = group_access::state(*group).shared_from_this();
  const auto lock = state->lock();  // Held throughout, so no other thread finds the capture.
  state->captures().await_turn();
  return record_graph(*state, [&](recording& record) {
    state->join_exposed_streams(record);
    body();
  });
}

void begin_capture(const stream& origin, capture_mode mode) {
  detail::group_state& group = detail::stream_access::group(origin);
  const std::shared_ptr<detail::lane>& lane = detail::stream_access::lane(origin);
  const auto lock = group.lock();
  group.captures().await_other_threads();
  const detail::sequencer order(group, "begin_capture",
                                {.used = {lane}, .can_capture = detail::capturable::no});
  // Calls outside the capture can then still wait for the stream's earlier work.
  static_cast<void>(lane->end());
  lane->lend();
  group.engine().begin_capture(lane->handle(), mode);
}

graph end_capture(const stream& origin) {
  detail::group_state& group = detail::stream_access::group(origin);
  const auto lock = group.lock();
  if (const detail::recording* const active = group.captures().current();
      active != nullptr && active->owner() == detail::capture_owner::library) {
    detail::refuse_capture("end_capture", "`capture` ends it when its body returns");
  }
  std::unique_ptr<detail::graph_handle> nodes;
  const std::exception_ptr failure = detail::quietly(
      [&] { nodes = group.engine().end_capture(detail::stream_access::lane(origin)->handle()); });
  static_cast<void>(group.captures().current());
  if (failure) {
    std::rethrow_exception(failure);
  }
  return detail::graph_access::make(group, {}, std::move(nodes));
}

bool stream_in_capture(const any_stream& asked) {
  using access = detail::stream_access;
  const stream* const ours = access::ours(asked);
  if (ours == nullptr) {
    return detail::native_stream_in_capture(access::foreign(asked));
  }
  const auto lock = access::group(*ours).lock();  // Waits out a capture of the library's own.
  return !access::lane(*ours)->capture().idle() ||
         access::group(*ours).engine().probe_legacy_stream();
}

}  // namespace sharded
