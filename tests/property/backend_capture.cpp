#include "tests/support/backends.hpp"
#include "tests/support/captures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/rig.hpp"

#include <chrono>
#include <thread>

// CUDA's rules of capture. The same assertions hold of the driver and of its model.
namespace sharded::test::backend_capture {
namespace {

using enum capture_error_kind;
using detail::capture_status;
using words = std::vector<word>;

struct capture_rig : rig {
  capture_rig() : rig(make_backend(3)) {}

  void copy(std::size_t place, std::span<word> to, std::span<const word> from) {
    (*this)->copy((*this)[place],
                  {detail::copy_kind::place_to_place, to.data(), from.data(), from.size_bytes()},
                  here());
  }
  void begin(std::size_t place = 0, capture_mode mode = capture_mode::global) {
    (*this)->graphs().begin_capture((*this)[place], mode);
  }
  std::unique_ptr<detail::graph_handle> end(std::size_t place = 0) {
    return (*this)->graphs().end_capture((*this)[place]);
  }
  std::optional<capture_error_kind> end_fault(std::size_t place = 0) {
    return fault_of([&] { end(place); });
  }
  capture_status status(std::size_t place = 0) {
    return (*this)->graphs().capture_of((*this)[place]).status;
  }

  std::span<word> a = make(0, {1, 2});
  std::span<word> b = make(1, {3, 4});
  std::span<word> c = make(0, {5, 6});
};

TEST_CASE("captured work runs at each launch", "[CAP-1]") {
  capture_rig r;
  r.begin();
  r.copy(0, r.b, r.a);
  CHECK(r.status(1) == capture_status::none);
  r.wait(1, 0);
  CHECK(r->graphs().capture_of(r[1]).id == r->graphs().capture_of(r[0]).id);
  CHECK(r.status(1) == capture_status::active);
  r.copy(1, r.c, r.b);
  r.wait(0, 1);
  const auto nodes = r.end();
  CHECK(r.status(1) == capture_status::none);
  CHECK(r.fetch(1, r.c) == words{5, 6});
  r->graphs().launch(r[2], *nodes, here());
  CHECK(r.fetch(2, r.c) == words{1, 2});
  r.copy(2, r.a, r.make(2, {7, 8}));
  r->graphs().launch(r[2], *nodes, here());
  r->graphs().launch(r[1], *nodes, here());
  CHECK(r.fetch(1, r.c) == words{7, 8});
}

TEST_CASE("the legacy stream shows only captures on blocking streams", "[CAP-2]") {
  capture_rig r;
  r.begin();
  CHECK(!r->graphs().probe_legacy_stream());
  CHECK(!r.end_fault());
  const auto blocking = r->graphs().make_blocking_stream(0);
  r->graphs().begin_capture(*blocking, capture_mode::global);
  CHECK(r->graphs().probe_legacy_stream());
  CHECK(r->graphs().end_capture(*blocking) != nullptr);
  CHECK(!r->graphs().probe_legacy_stream());
}

TEST_CASE("unsafe calls break a capture unless they are relaxed", "[CAP-3]") {
  capture_rig r;
  const auto finished = r.mark(2);
  std::vector<void*> live;
  const std::vector<std::function<void()>> unsafe{
      [&] { r->synchronize(r[2]); }, [&] { static_cast<void>(r->finished(*finished)); },
      [&] { static_cast<void>(r->allocate_on_host(8, here())); },
      [&] { live.push_back(r.allocate(2, 1).data()); },
      [&] {
        r->free(r[2], live.back(), here());
        r->throw_pending();
        live.pop_back();
      }};
  for (const capture_mode mode :
       {capture_mode::global, capture_mode::this_thread, capture_mode::relaxed}) {
    for (const bool own_thread : {true, false}) {
      for (std::size_t i = 0; i < unsafe.size(); ++i) {
        CAPTURE(mode, own_thread, i);
        live.insert(live.end(), {r.allocate(2, 1).data(), r.allocate(2, 1).data()});
        std::optional<capture_error_kind> relaxed;
        std::optional<capture_error_kind> plain;
        const auto call_both_ways = [&] {
          relaxed = fault_of(unsafe[i]);
          const detail::unrelaxed_scope as_cuda_would;
          plain = fault_of(unsafe[i]);
        };
        r.begin(0, mode);
        own_thread ? call_both_ways() : on_another_thread(call_both_ways);
        const bool breaks =
            mode == capture_mode::global || (mode == capture_mode::this_thread && own_thread);
        CHECK(!relaxed);
        CHECK(plain == (breaks ? std::optional(forbidden_call) : std::nullopt));
        CHECK(r.end_fault() == (breaks ? std::optional(invalidated) : std::nullopt));
      }
    }
  }
  for (void* memory : live) {
    r->free(r[2], memory, here());
  }
}

TEST_CASE("the host cannot wait for a capture", "[CAP-4]") {
  capture_rig r;
  for (const capture_mode mode : {capture_mode::global, capture_mode::relaxed}) {
    r.begin(0, mode);
    r.wait(1, 0);
    CHECK(fault_of([&] { r->synchronize(r[1]); }) == forbidden_call);
    CHECK(r.status() == capture_status::invalidated);
    CHECK(fault_of([&] { r.copy(0, r.c, r.a); }) == invalidated);
    CHECK(r.end_fault() == invalidated);
    r.begin(0, mode);
    CHECK(fault_of([&] { r->synchronize(*r.mark(0)); }) == captured_event);
    CHECK(r.end_fault() == invalidated);
  }
  CHECK(r.fetch(1, r.c) == words{5, 6});
}

TEST_CASE("some calls are harmless under capture", "[CAP-5]") {
  capture_rig r;
  const detail::unrelaxed_scope as_cuda_would;
  std::unique_ptr<detail::backend> other;
  r.begin();
  const auto another = r->make_stream(1, "another");
  r.copy(2, r.c, r.a);
  CHECK(r.status() == capture_status::active);
  on_another_thread([&] { other = make_backend(2); });
  CHECK(!r.end_fault());
  CHECK(r.fetch(2, r.c) == words{1, 2});
}

TEST_CASE("ordinary memory cannot be freed in a graph", "[CAP-6]") {
  capture_rig r;
  r.begin();
  r->free(r[0], r.a.data(), here());
  CHECK(fault_of([&] { r->throw_pending(); }) == not_of_graph);
  r.copy(0, r.c, r.a);
  r->graphs().launch(r[0], *r.end(), here());
  CHECK(r.fetch(0, r.c) == words{1, 2});
}

TEST_CASE("a wait cannot cross the border of a capture", "[CAP-7]") {
  capture_rig r;
  r.copy(1, r.b, r.a);
  const auto eager = r.mark(1);
  r.begin();
  CHECK(fault_of([&] { r->wait(r[0], *eager); }) == isolation);
  CHECK(r.end_fault() == invalidated);
  r.begin(0);
  r.begin(1);
  CHECK(fault_of([&] { r.wait(1, 0); }) == merged);
  CHECK(r.end_fault(1) == invalidated);
  CHECK(r.end_fault(0) == invalidated);
}

TEST_CASE("a capture ends where it began, with all its work joined", "[CAP-8]") {
  capture_rig r;
  CHECK(r.end_fault() == wrong_state);
  r.begin();
  CHECK(fault_of([&] { r.begin(); }) == wrong_state);
  r.wait(1, 0);  // A fork with no work needs no join.
  CHECK(!r.end_fault());

  r.begin();
  r.wait(1, 0);
  r.copy(1, r.b, r.a);
  r.wait(0, 1);
  r.copy(1, r.c, r.a);
  CHECK(r.end_fault() == unjoined);
  CHECK(r.status(0) == capture_status::none);
  CHECK(r.fetch(1, r.c) == words{5, 6});

  r.begin();
  r.wait(1, 0);
  CHECK(r.end_fault(1) == unmatched);
  CHECK(r.end_fault(0) == invalidated);

  r.begin(0, capture_mode::relaxed);
  CHECK_NOTHROW(on_another_thread([&] { r.end(); }));
  r.begin();
  CHECK(fault_of([&] { on_another_thread([&] { r.end(); }); }) == wrong_thread);
  CHECK(r.status() == capture_status::none);
  CHECK(r.end_fault() == wrong_state);
}

TEST_CASE("a graph owns what it allocates", "[CAP-9]") {
  capture_rig r;
  r.begin();
  const std::span<word> passing = r.allocate(0, 2);
  r.copy(0, passing, r.a);
  r.copy(0, r.c, passing);
  r->free(r[0], passing.data(), here());
  const auto balanced = r.end();
  r->graphs().launch(r[0], *balanced, here());
  r->graphs().launch(r[0], *balanced, here());
  CHECK(r.fetch(0, r.c) == words{1, 2});

  r.begin();
  const std::span<word> left = r.allocate(0, 2);
  r.copy(0, left, r.b);
  const auto leaving = r.end();
  for (int round = 0; round < 2; ++round) {
    r->graphs().launch(r[0], *leaving, here());
    CHECK(r.fetch(0, left) == words{3, 4});
    CHECK(fault_of([&] { r->graphs().launch(r[0], *leaving, here()); }, "free it") == not_rearmed);
    r->free(r[0], left.data(), here());
  }
  r.sync();
  CHECK_NOTHROW(r->throw_pending());
}

TEST_CASE("a graph keeps its tokens", "[CAP-10]") {
  capture_rig r;
  auto token = std::make_shared<int>();
  const std::weak_ptr<int> watched = token;
  r.begin();
  r->graphs().attach(r[0], std::move(token));
  r.copy(0, r.c, r.a);
  auto nodes = r.end();
  r->graphs().launch(r[0], *nodes, here());
  r.sync();
  CHECK(!watched.expired());
  r->graphs().launch(r[0], *nodes, here());
  nodes.reset();
  r.sync();
  // CUDA releases it on a thread of its own.
  for (int tries = 0; tries < 5000 && !watched.expired(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  CHECK(watched.expired());
}

}  // namespace
}  // namespace sharded::test::backend_capture
