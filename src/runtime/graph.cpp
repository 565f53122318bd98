#include <sharded/places/graph.hpp>

#include "runtime/capture.hpp"
#include "runtime/factory.hpp"
#include "runtime/group_state.hpp"
#include "runtime/sequencer.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace sharded::detail {

/// A backend's graph, and the ordering of its launches.
class graph_state {
 public:
  graph_state(std::shared_ptr<group_state> group, graph_footprint footprint,
              std::unique_ptr<graph_handle> nodes) noexcept;

  [[nodiscard]] group_state& group() const noexcept { return *group_; }
  [[nodiscard]] bool is_stale() const noexcept { return changed() != nullptr || assigned_over(); }
  void launch(const std::shared_ptr<stream_state>& on, const origin& from);

 private:
  /// The first memory that has changed since the capture, or null.
  [[nodiscard]] const memory_owner* changed() const noexcept;
  [[nodiscard]] bool assigned_over() const noexcept;

  std::shared_ptr<group_state> group_;
  graph_footprint footprint_;
  std::unique_ptr<graph_handle> nodes_;
};

graph_state::graph_state(std::shared_ptr<group_state> group, graph_footprint footprint,
                         std::unique_ptr<graph_handle> nodes) noexcept
    : group_(std::move(group)), footprint_(std::move(footprint)), nodes_(std::move(nodes)) {}

const memory_owner* graph_state::changed() const noexcept {
  for (const recorded_use& use : footprint_.uses) {
    if (use.owner->revision() != use.revision) {
      return use.owner.get();
    }
  }
  return nullptr;
}

bool graph_state::assigned_over() const noexcept {
  return std::ranges::any_of(footprint_.containers, [](const assignment_watch& container) {
    return container.assigned() != ending::destroyed;
  });
}

void graph_state::launch(const std::shared_ptr<stream_state>& on, const origin& from) {
  if (const memory_owner* const moved = changed()) {
    fail_capture(capture_error_kind::stale, from.label, "the graph was recorded before a call of ",
                 moved->invalidated_by(), " on one of its containers; capture it again");
  }
  if (assigned_over()) {
    fail_capture(capture_error_kind::stale, from.label,
                 "the graph was recorded before an assignment to one of its containers; capture it "
                 "again, or copy into the container instead");
  }
  call_streams touched{.used = {on}, .can_capture = capturable::no};
  stream_list members;
  const auto lock = group_->lock();
  for (const std::weak_ptr<stream_state>& recorded : footprint_.streams) {
    if (std::shared_ptr<stream_state> member = recorded.lock(); member && member != on) {
      if (member->exposed()) {
        touched.used.push_back(member);
      }
      members.push_back(std::move(member));
    }
  }
  const sequencer order(*group_, from.label, touched);
  // The streams order the caller's own launches, which no container knows of.
  for (const std::shared_ptr<stream_state>& member : members) {
    member->pass_on_debt(*on);
    on->follow(member, member->exposed() ? member->tick() : member->last_call());
  }
  for (const recorded_use& use : footprint_.uses) {
    use.memory->eager_history().order(on, use.mode);
  }

  // The simulator may have enqueued some nodes when it throws, and later calls must follow them.
  const std::exception_ptr failure =
      quietly([&] { group_->backend().graphs().launch(on->handle(), *nodes_, from); });
  const std::uint64_t tick = on->tick();
  for (const recorded_use& use : footprint_.uses) {
    if (use.mode != access_mode::read) {
      use.memory->eager_history().forget_uses();
    }
    use.memory->eager_history().note(on, tick, use.mode);
  }
  on->seal();
  for (const std::shared_ptr<stream_state>& member : members) {
    member->owe(on, tick);
    if (member->exposed()) {
      member->catch_up();
    }
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

}  // namespace sharded::detail

namespace sharded {

namespace {

graph make_graph(detail::group_state& group, detail::graph_footprint footprint,
                 std::unique_ptr<detail::graph_handle> nodes) {
  return detail::internals::make<graph>(std::make_unique<detail::graph_state>(
      group.shared_from_this(), std::move(footprint), std::move(nodes)));
}

}  // namespace

graph::graph(std::unique_ptr<detail::graph_state> state) noexcept : state_(std::move(state)) {}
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
  state().launch(detail::state_in(state().group(), on, call), {.label = call, .where = where});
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
    made = make_graph(group, record.footprint(), std::move(nodes));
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
  const auto state = detail::internals::state(*group).shared_from_this();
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
  const auto state = internals::state(*group).shared_from_this();
  const auto lock = state->lock();  // Held throughout, so no other thread finds the capture.
  state->captures().await_turn();
  return record_graph(*state, [&](recording& record) {
    state->join_exposed_streams(record);
    body();
  });
}

void begin_capture(const stream& origin, capture_mode mode) {
  detail::group_state& group = detail::internals::group(origin);
  const std::shared_ptr<detail::stream_state>& stream_state = detail::internals::state(origin);
  const auto lock = group.lock();
  group.captures().await_other_threads();
  const detail::sequencer order(group, "begin_capture",
                                {.used = {stream_state}, .can_capture = detail::capturable::no});
  // Calls outside the capture can then still wait for the stream's earlier work.
  static_cast<void>(stream_state->end());
  stream_state->lend();
  group.backend().graphs().begin_capture(stream_state->handle(), mode);
}

graph end_capture(const stream& origin) {
  detail::group_state& group = detail::internals::group(origin);
  const auto lock = group.lock();
  if (const detail::recording* const active = group.captures().current();
      active != nullptr && active->owner() == detail::capture_owner::library) {
    detail::refuse_capture("end_capture", "`capture` ends it when its body returns");
  }
  std::unique_ptr<detail::graph_handle> nodes;
  const std::exception_ptr failure = detail::quietly([&] {
    nodes = group.backend().graphs().end_capture(detail::internals::state(origin)->handle());
  });
  static_cast<void>(group.captures().current());
  if (failure) {
    std::rethrow_exception(failure);
  }
  return make_graph(group, {}, std::move(nodes));
}

bool stream_in_capture(const any_stream& asked) {
  const stream* const ours = detail::own_stream(asked);
  if (ours == nullptr) {
    return detail::native_stream_in_capture(
        std::get<native_stream>(detail::internals::state(asked)));
  }
  const auto lock =
      detail::internals::group(*ours).lock();  // Waits out a capture of the library's own.
  return !detail::internals::state(*ours)->capture().idle() ||
         detail::internals::group(*ours).backend().graphs().probe_legacy_stream();
}

}  // namespace sharded
