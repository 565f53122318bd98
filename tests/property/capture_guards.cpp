#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/for_each.hpp>
#include <sharded/algorithm/sort.hpp>
#include <sharded/algorithm/sum.hpp>
#include <sharded/sparse/rebalance.hpp>
#include <sharded/sparse/spmv.hpp>

#include "runtime/group_state.hpp"
#include "tests/property/operations.hpp"
#include "tests/support/captures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/groups.hpp"

#include <atomic>
#include <thread>

// How the library finds out about captures, and keeps out of those that it cannot find.
namespace sharded::test::capture_guards {
namespace {

using array = sharded_array<double>;
using values = std::vector<double>;

TEST_CASE("a call is wholly inside a caller's capture, or refused", "[CAP-22]") {
  with_group(2, [](const place_group& group) {
    operands o(group);
    const values before = o.contents();
    const stream origin = group.make_stream(0);
    begin_capture(origin);
    o.y.fork_from(origin);
    CHECK(is_refused([&] { fill(group, o.z, 1, blocking::no); }, "fork_from"));
    CHECK(is_refused([&] { copy(group, o.z, o.y, blocking::no); }, "fork_from"));
    CHECK(is_refused([&] { dot_into(group, o.y, o.z, o.result); }, "fork_from"));
    CHECK(is_refused([&] { spmv(group, o.prepared, o.x, o.z); }));
    CHECK(is_refused([&] { make_stream_wait_for(origin, o.side); }));
    CHECK(is_refused([&] { origin.wait(o.earlier); }, "outside this capture"));
    const event inside = origin.record();
    o.y.join_into(origin);
    end_capture(origin).launch(origin);
    origin.sync();
    CHECK(same_bits(o.contents(), before));
    CHECK(is_refused([&] { origin.wait(inside); }, "has ended"));
    CHECK(is_refused([&] { inside.sync(); }, "in a capture"));

    begin_capture(origin);
    o.y.fork_from(origin);
    o.z.fork_from(origin);
    copy(group, o.z, o.y, blocking::no);
    group.join_into(origin);
    end_capture(origin).launch(origin);
    origin.sync();
    CHECK(o.y.to_host() == o.z.to_host());
  });
}

TEST_CASE("a capture begun on a container's own stream is noticed", "[CAP-22]") {
  with_group(2, [](const place_group& group) {
    const stream own = group.make_stream(0);
    array a = array::allocate(group, {shard_spec{5, 0, own}});
    array b = array::allocate(group, {shard_spec{5, 1}});
    fill(group, a, 1, blocking::no);
    begin_capture(own);
    CHECK(is_refused([&] { use(sum(group, a)); }));
    CHECK(is_refused([&] { use(a.to_host()); }));
    CHECK(is_refused([&] { use(array::allocate_like(a)); }));
    CHECK(is_refused([&] { group.sync(); }));
    CHECK(is_refused([&] { copy(group, a, b, blocking::no); }));
    axpby(group, 2.0, a, 1.0, a, blocking::no);
    const graph work = end_capture(own);
    work.launch(own);
    work.launch(own);
    a.fork_from(own);
    CHECK(sum(group, a) == 45);
  });
}

TEST_CASE("another thread cannot use a group that is capturing", "[CAP-23]") {
  with_group(2, [](const place_group& group) {
    array mine = array::allocate(group, 10);
    array theirs = upload(group, values(10, 1));
    for (const captured_by who : {captured_by::library, captured_by::caller}) {
      const recorded work(group, who, [&] {
        const auto enqueue = [&] { fill(group, theirs, 2, blocking::no); };
        CHECK(is_refused([&] { on_another_thread(enqueue); }, "another thread"));
        CHECK(is_refused([&] { on_another_thread([&] { group.sync(); }); }));
        fill(group, mine, 3, blocking::no);
      });
      work.launch();
      CHECK(dot(group, mine, theirs) == 30);
    }
  });
}

TEST_CASE("a capture lets other threads finish their calls first", "[CAP-23]") {
  with_group(2, [](const place_group& group) {
    array mine = array::allocate(group, 10);
    array theirs = upload(group, values(10, 1));
    std::atomic<int> wrong = 0;
    const auto keep_calling = [](const std::stop_token& stop, const std::function<void()>& call) {
      while (!stop.stop_requested()) {
        use(fault_of(call));
        std::this_thread::yield();
      }
    };
    const auto visit = [&](const array_shard<double>& part) {
      std::this_thread::yield();
      wrong += stream_in_capture(part.stream) ? 1 : 0;
    };
    const std::jthread syncing(keep_calling, [&] { group.sync(); });
    const std::jthread summing(keep_calling, [&] {
      wrong += sum(group, theirs) == 10 ? 0 : 1;
      for_each_shard(group, theirs, visit, blocking::no);
    });
    for (int round = 0; round < 400; ++round) {
      const recorded work(group, round % 2 == 0 ? captured_by::library : captured_by::caller,
                          [&] { fill(group, mine, round, blocking::no); });
      work.launch();
      wrong += mine.to_host() == values(10, round) ? 0 : 1;
    }
    CHECK(wrong == 0);
  });
}

TEST_CASE("stream_in_capture asks the stream and the legacy stream", "[CAP-25]") {
  with_group(2, [](const place_group& group) {
    const array a = upload(group, values(4, 1));
    const stream own = group.make_stream(0);
    CHECK(!stream_in_capture(own));
    capture(group, [] {}).launch(own);
    begin_capture(own);
    CHECK(stream_in_capture(own));
    CHECK(!stream_in_capture(group.stream(0)));
    CHECK(sum(group, a) == 4);
    use(end_capture(own));

    detail::backend& backend = detail::internals::state(group).backend();
    const auto blocking = backend.graphs().make_blocking_stream(0);
    backend.graphs().begin_capture(*blocking, capture_mode::global);
    CHECK(stream_in_capture(own));
    CHECK(is_refused([&] { use(sum(group, a)); }, "blocking CUDA stream"));
    CHECK(backend.graphs().end_capture(*blocking) != nullptr);
  });
}

TEST_CASE("no call breaks a capture that the library cannot see", "[CAP-26]") {
  with_group(2, [](const place_group& group) {
    const auto busy = [](const place_group& on) {
      operands o(on);
      sort(on, o.z);
      use(rebalance(on, o.unprepared, o.x), o.contents());
      o.other_graph.launch();
    };
    detail::backend& backend = detail::internals::state(group).backend();
    const auto unseen = backend.make_stream(0, "unseen");
    const std::vector<std::function<void()>> calls{[&] { busy(group); }, [&] { group.check(); },
                                                   [&] { busy(make_group(2)); }};
    for (std::size_t i = 0; i < calls.size(); ++i) {
      CAPTURE(i);
      backend.graphs().begin_capture(*unseen, capture_mode::global);
      CHECK_NOTHROW(calls[i]());
      CHECK_NOTHROW(on_another_thread(calls[i]));
      CHECK_NOTHROW(backend.graphs().end_capture(*unseen));
    }
  });
}

TEST_CASE("a sort is refused with either engine", "[CAP-12]") {
  with_group(2, [](const place_group& group) {
    for (const sort_engine engine : {sort_engine::shared_address, sort_engine::distributed}) {
      array a = upload(group, values{3, 1, 2});
      capture(group, [&] {
        CHECK(is_refused([&] { sort(group, a, {.engine = engine}); }));
        axpby(group, 1.0, a, 1.0, a, blocking::no);
      }).launch();
      CHECK(a.to_host() == values{6, 2, 4});
      sort(group, a, {.engine = engine});
      CHECK(a.to_host() == values{2, 4, 6});
    }
  });
}

TEST_CASE("an unprepared product asks for prepare", "[CAP-27]") {
  with_group(2, [](const place_group& group) {
    operands o(group);
    use(capture(group, [&] {
      CHECK(is_refused([&] { spmv(group, o.unprepared, o.x, o.y); }, "call prepare"));
      // The plan is there, and the scratch memory for an output of another split is not.
      CHECK(is_refused([&] { spmv(group, o.prepared, o.x, o.z); }, "call prepare"));
      spmv(group, o.prepared, o.x, o.y);
    }));
  });
}

}  // namespace
}  // namespace sharded::test::capture_guards
