#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/selection.hpp>
#include <sharded/algorithm/sum.hpp>
#include <sharded/io/generators.hpp>
#include <sharded/places/memory_resource.hpp>
#include <sharded/sparse/rebalance.hpp>
#include <sharded/sparse/spmv.hpp>

#include "runtime/group_state.hpp"
#include "spec/model/spmv.hpp"
#include "tests/property/operations.hpp"
#include "tests/support/captures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"

#include <chrono>
#include <numeric>
#include <thread>

// The life of a graph: its launches, its memory, and what makes it stale.
namespace sharded::test::capture_graphs {
namespace {

using array = sharded_array<double>;
using values = std::vector<double>;

TEST_CASE("a launch is ordered with calls on containers", "[CAP-17]") {
  with_group(2, [](const place_group& group) {
    constexpr std::size_t size = 1 << 16;
    auto in = array::allocate(group, size, {.color = 1});
    auto out = array::allocate(group, {1, size - 1}, {.color = 2});
    auto seen = array::allocate(group, size, {.color = 3});
    const graph add = capture(group, [&] { axpby(group, 1.0, in, 1.0, out, blocking::no); });
    const stream own = group.make_stream(1);
    fill(group, out, 0, blocking::no);
    for (int round = 1; round <= 4; ++round) {
      fill(group, in, round, blocking::no);
      add.launch();
      add.launch(round % 2 == 0 ? own : group.stream(1));
      copy(group, out, seen, blocking::no);
    }
    CHECK(seen.to_host() == values(size, 20));
    check_refused({"never captured"}, [] { graph().launch(); });
  });
}

TEST_CASE("a launch is ordered with the caller's own launches", "[CAP-17]") {
  with_group(2, [](const place_group& group) {
    operands o(group);
    const stream own = group.make_stream(1);
    const graph copies = capture(group, [&] { o.copy_raw(own); });
    o.copy_raw(own);
    copies.launch();
    o.copy_raw(own);
    own.sync();
    fill(group, o.x, 4, blocking::no);
    copies.launch(group.make_stream(0));
    own.sync();
    CHECK(o.y.slice(0, 2).to_host() == values{4, 4});
  });
}

TEST_CASE("every launch follows the waits on the group's streams", "[CAP-17]") {
  with_group(2, [](const place_group& group) {
    operands o(group);
    const stream home = o.y.shard(0).stream;
    const graph work = capture(group, [&] { copy(group, o.y, o.z, blocking::no); });
    const stream producer = group.make_stream(1);
    const stream elsewhere = group.make_stream(0);
    const std::vector<std::function<void()>> waits{[&] { make_stream_wait_for(home, producer); },
                                                   [&] { home.wait(producer.record()); },
                                                   [&] { group.fork_from(producer); }};
    for (std::size_t round = 0; round < 2 * waits.size(); ++round) {
      fill(group, o.x, static_cast<double>(round));
      o.copy_raw(producer);
      waits[round / 2]();
      work.launch(elsewhere);
      CHECK(o.z.slice(0, 1).to_host() == values{static_cast<double>(round)});
      group.sync();
    }
  });
}

TEST_CASE("a graph that reads an array and then writes it is its writer", "[CAP-17]") {
  with_group(2, [](const place_group& group) {
    array x = upload(group, values(8, 1));
    array old = array::allocate(group, 8);
    const graph replace = capture(group, [&] {
      copy(group, x, old, blocking::no);
      fill(group, x, 2, blocking::no);
    });
    // On streams made since the capture, which only the uses of x can order.
    array before = array::allocate(group, {{8, 0, group.make_stream(0)}});
    array after = array::allocate(group, {{8, 1, group.make_stream(1)}});
    copy(group, x, before, blocking::no);
    replace.launch(group.make_stream(0));
    copy(group, x, after, blocking::no);
    CHECK(before.to_host() == values(8, 1));
    CHECK(after.to_host() == values(8, 2));
  });
}

TEST_CASE("a stream follows every launch that used it, and not just the last", "[CAP-17]") {
  // A new group, whose streams no caller has seen.
  const place_group group = make_group(2);
  array first = upload(group, values(8, 0));
  array second = upload(group, values(8, 0));
  const graph fill_first = capture(group, [&] { fill(group, first, 1, blocking::no); });
  const graph fill_second = capture(group, [&] { fill(group, second, 2, blocking::no); });
  fill_first.launch(group.make_stream(0));
  fill_second.launch(group.make_stream(0));
  // Only the stream orders this view with the launches.
  CHECK(array::adopt(group, {{first.shard(1).data, 4, 1}}).to_host() == values(4, 1));
  group.check();
}

TEST_CASE("a graph keeps what it uses alive", "[CAP-18]") {
  const host_csr<double> host = generate_matrix<double>("gen:poisson5:20");
  const values ones(host.cols, 1);
  const values product = model::spmv(host, ones, ones, 1.0, 0.0);
  const auto record = [&](const place_group& group, device_scalar<double>& total) {
    const sharded_csr matrix(group, host);
    auto x = array::allocate(group, host.cols);
    auto y = matrix.make_row_partitioned(1, backing::contiguous);
    prepare(group, matrix, x, y);
    return capture(group, [&] {
      fill(group, x, 1, blocking::no);
      spmv(group, matrix, x, y);
      sum_into(group, y, total);
    });
  };
  std::optional<place_group> group = make_group(2);
  device_scalar<double> total(*group, 0);
  const std::size_t before = bytes_in_use(*group);
  record(*group, total).launch();
  CHECK(total.get() == std::accumulate(product.begin(), product.end(), 0.0));
  CHECK(bytes_in_use(*group) == before);

  const graph survivor = record(*group, total);
  CHECK(bytes_in_use(*group) > before);
  group.reset();
  total.set(0);
  survivor.launch();
  CHECK(total.get() == std::accumulate(product.begin(), product.end(), 0.0));
}

TEST_CASE("a capture whose body throws is dropped", "[CAP-19]") {
  with_group(2, [](const place_group& group) {
    array a = upload(group, values(10, 1));
    const auto doubled = [&] { axpby(group, 1.0, a, 1.0, a, blocking::no); };
    CHECK_THROWS_AS(capture(group,
                            [&] {
                              doubled();
                              throw std::logic_error("mine");
                            }),
                    std::logic_error);
    CHECK(is_refused([&] {
      use(capture(group, [&] {
        doubled();
        group.sync();
      }));
    }));
    CHECK(!stream_in_capture(group.stream(1)));
    CHECK(a.to_host() == values(10, 1));
    capture(group, doubled).launch();
    CHECK(a.to_host() == values(10, 2));
  });
}

TEST_CASE("what is destroyed during a capture is freed after it", "[CAP-20]") {
  for (const captured_by who : {captured_by::library, captured_by::caller}) {
    const place_group group = make_group(2);
    const place_memory_resource pool(group, 1);
    array kept = upload(group, values(10, 1));
    const std::size_t before = bytes_in_use(group);
    array separate = array::allocate(group, 1000, {.color = 1});
    array contiguous = array::allocate_contiguous(group, 1000);
    void* const raw = pool.allocate(group.stream(1), 64);
    fill(group, separate, 1, blocking::no);
    copy(group, separate, contiguous, blocking::no);
    const recorded work(group, who, [&] {
      separate = {};
      on_another_thread([&] { contiguous = {}; });
      pool.deallocate(group.stream(1), raw, 64);
      CHECK(group.memory_usage(0).bytes + group.memory_usage(1).bytes > before + 16000);
      fill(group, kept, 2, blocking::no);
    });
    work.launch();
    CHECK(kept.to_host() == values(10, 2));
    CHECK(bytes_in_use(group) == before);
    group.check();
  }
}

TEST_CASE("a group that is destroyed during its capture ends after it", "[CAP-20]") {
  std::optional<place_group> group = make_group(2);
  array a = array::allocate(*group, 10);
  const std::weak_ptr<int> state =
      group->lib_state<std::shared_ptr<int>>(0, [] { return std::make_shared<int>(); });
  const graph work = capture(*group, [&] {
    fill(*group, a, 3, blocking::no);
    group.reset();
    CHECK(!state.expired());
  });
  CHECK(state.expired());
  work.launch();
  CHECK(a.to_host() == values(10, 3));
}

TEST_CASE("containers that outlive their group end after a caller's capture", "[CAP-20]") {
  std::optional<place_group> group = make_group(2);
  detail::group_state& state = detail::internals::state(*group);
  const std::weak_ptr<detail::group_state> watched = state.weak_from_this();
  {
    device_scalar<int> scalar(*group);
    const stream origin = group->make_stream(0);
    group.reset();
    begin_capture(origin);
    scalar.fork_from(origin);
    scalar.set(1);
    scalar.join_into(origin);
    // As with cudaStreamEndCapture, the library is not told.
    use(state.backend().graphs().end_capture(detail::internals::state(origin)->handle()));
  }
  CHECK(watched.expired());
}

TEST_CASE("a graph is stale once its containers have other memory", "[CAP-21]") {
  const std::map<std::string, exercise> changes{
      {"repartition", [](operands& o) { o.y.repartition(o.group, {1, operands::size - 1}); }},
      {"repartition on", [](operands& o) { o.prepared.repartition(o.group, {9}); }},
      {"drop_plans", [](operands& o) { o.prepared.drop_plans(); }},
      {"unique", [](operands& o) { use(unique(o.group, o.counts)); }}};
  with_group(2, [&](const place_group& group) {
    for (const auto& [cause, change] : changes) {
      operands o(group);
      const graph work = capture(group, [&] {
        spmv(group, o.prepared, o.x, o.y);
        fill(group, o.counts, 1, blocking::no);
      });
      std::swap(o.y, o.z);
      std::swap(o.z, o.y);
      o.prepared = sharded_csr(std::move(o.prepared));
      o.z.repartition(group, operands::size);
      CHECK(!work.is_stale());
      work.launch();
      change(o);
      CHECK(work.is_stale());
      CHECK(fault_of([&] { work.launch(); }, cause) == capture_error_kind::stale);
    }
  });
  // The model's times make the outcome of a rebalance certain.
  const place_group group = place_group::simulated(2);
  sharded_csr matrix(group, generate_matrix<double>("gen:poisson5:300"), {.boundaries = {1}});
  array x = upload(group, values(matrix.cols(), 1), backing::contiguous);
  array y = matrix.make_row_partitioned();
  prepare(group, matrix, x, y);
  const graph work = capture(group, [&] { spmv(group, matrix, x, y); });
  REQUIRE(!rebalance(group, matrix, x, {.rounds = 0}).changed());
  CHECK(!work.is_stale());
  REQUIRE(rebalance(group, matrix, x).changed());
  CHECK(fault_of([&] { work.launch(); }, "rebalance") == capture_error_kind::stale);
}

TEST_CASE("a graph is stale once copy_if has replaced its array", "[CAP-21]") {
  // Only the simulator runs a predicate that a host compiler built.
  const place_group group = place_group::simulated(2);
  const array in = upload(group, values{1, -2, 3, -4});
  array out = array::allocate(group, 4);
  const graph work = capture(group, [&] { fill(group, out, 0, blocking::no); });
  CHECK(copy_if(group, in, out, [](double value) { return value > 0; }) == 2);
  CHECK(fault_of([&] { work.launch(); }, "copy_if") == capture_error_kind::stale);
}

TEST_CASE("memory that a graph leaves must be freed before the next launch", "[CAP-24]") {
  with_group(2, [](const place_group& group) {
    for (const std::size_t alignment : {8U, 1U << 16U}) {
      const place_memory_resource pool(group, 1);
      array out = array::allocate(group, 8);
      void* memory = nullptr;
      const graph work = capture(group, [&] {
        memory = pool.allocate(group.stream(1), 64, alignment);
        array adopted = array::adopt(group, {{static_cast<double*>(memory), 8, 1}});
        iota(group, adopted, 1, blocking::no);
        copy(group, adopted, out, blocking::no);
      });
      CHECK(reinterpret_cast<std::uintptr_t>(memory) % alignment == 0);
      for (int round = 0; round < 3; ++round) {
        work.launch();
        CHECK(array::adopt(group, {{static_cast<double*>(memory), 8, 1}}).to_host() ==
              out.to_host());
        CHECK(fault_of([&] { work.launch(); }, "free it") == capture_error_kind::not_rearmed);
        const auto free = [&] { pool.deallocate(group.stream(1), memory, 64, alignment); };
        // Another graph's capture defers the free, as it does any other.
        round == 1 ? use(capture(group, free)) : free();
      }
      CHECK(sum(group, out) == 36);
    }
  });
}

TEST_CASE("shards and whole arrays compose in a graph", "[CAP-28]") {
  with_group(2, [](const place_group& group) {
    constexpr std::size_t size = 600'000;  // Several granules.
    array a = array::allocate_contiguous(group, size);
    array whole = array::adopt(
        group, {{.data = a.contiguous_data(), .size = size, .stream = group.stream(0, 1)}});
    array out = array::allocate(group, std::vector<std::size_t>{size, 0});
    device_scalar<double> total(group);
    double number = 2;
    const graph work = capture(group, [&] {
      fill(group, a, number, blocking::no);
      a.join_into(whole.shard(0).stream);
      axpby(group, number, whole, 1.0, whole, blocking::no);
      copy(group, whole, out, blocking::no);
      a.fork_from(whole.shard(0).stream);
      dot_into(group, a, out, total);
    });
    number = 100;
    work.launch();
    CHECK(total.get() == 36.0 * size);
  });
}

TEST_CASE("a caller's graph has scratch of its own", "[CAP-29]") {
  const place_group group = make_group(2);
  const array small = upload(group, values(10, 1));
  const array large = upload(group, values(100'001, 1));
  device_scalar<double> first(group);
  device_scalar<double> second(group);
  REQUIRE(sum(group, large) == 100'001);
  const std::size_t before = bytes_in_use(group);
  {
    const recorded work(group, captured_by::caller, [&] {
      sum_into(group, small, first);
      sum_into(group, large, second);
    });
    CHECK(sum(group, small) == 10);
    CHECK(bytes_in_use(group) > before);
    work.launch();
    CHECK(first.get() + second.get() == 100'011);
  }
  // CUDA tells of the graph's end on a thread of its own.
  for (int tries = 0; tries < 2000 && bytes_in_use(group) != before; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    use(sum(group, small));
  }
  CHECK(bytes_in_use(group) == before);
  group.check();
}

}  // namespace
}  // namespace sharded::test::capture_graphs
