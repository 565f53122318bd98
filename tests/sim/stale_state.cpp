// State that is out of date, and that only the simulator can notice or produce.

#include <sharded/algorithm/bind_engine.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/for_each.hpp>
#include <sharded/algorithm/over_ranks.hpp>
#include <sharded/algorithm/reduce.hpp>
#include <sharded/algorithm/scan.hpp>
#include <sharded/algorithm/selection.hpp>
#include <sharded/algorithm/sort.hpp>
#include <sharded/algorithm/sum.hpp>
#include <sharded/io/generators.hpp>
#include <sharded/places/launch.hpp>
#include <sharded/sparse/spmv.hpp>
#include <sharded/sparse/transpose.hpp>

#include "tests/support/captures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"

#include <functional>
#include <future>
#include <latch>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace sharded::test::stale_state {
namespace {

using array = sharded_array<double>;
using values = std::vector<double>;

TEST_CASE("a replica's watch follows its source", "[OPER-4][CAP-31]") {
  const place_group group = make_group(2);
  const sharded_csr matrix(group, generate_matrix<double>("gen:poisson5:3"));
  array x = upload(group, values(12, 1));
  array y = matrix.make_row_partitioned();
  replicated_array copies(group, x.slice(2, 11));
  const auto multiply = [&] { spmv(group, matrix, copies, y); };
  multiply();
  const graph work = capture(group, multiply);
  const auto check_stale = [&](std::string_view cause) {
    check_throws(error_code::hazard, {"stale replica", cause}, multiply);
    check_throws(error_code::hazard, {"stale replica", cause}, [&] { work.launch(); });
    copies.refresh(x.slice(2, 11));
    CHECK_NOTHROW(multiply());
  };
  for (std::size_t written = 2; written < 11; ++written) {
    x.repartition(group, {written, 12 - written});
    x.repartition(group, {1, 11});
    fill(group, x.slice(0, 2), 2);
    fill(group, x.slice(11, 12), 2);
    CHECK_NOTHROW(multiply());
    fill(group, x.slice(written, written + 1), 3);
    check_stale("\"fill\"");
  }
  x = upload(group, values(12, 4));
  check_stale("assignment");
  x.repartition(group, {5, 7});
  x = upload(group, values(12, 5));
  check_stale("assignment");
  copy_if(group, upload(group, values(12, 6)), x, [](double) { return true; });
  check_stale("assignment");

  array moved = std::move(x);
  moved = {};
  CHECK_NOTHROW(multiply());
  group.check();
}

TEST_CASE("a refresh of a transpose notices any edited index", "[ROWS-9]") {
  const host_csr<double> host = generate_matrix<double>("gen:poisson5:3");
  for (const std::size_t places : {2U, 9U}) {
    const place_group group = make_group(places);
    sharded_csr matrix(group, host);
    sharded_csr transposed = transpose(group, matrix);
    for (sharded_csr<double>* edited : {&matrix, &transposed}) {
      edited->repartition(group, std::vector<std::size_t>(places - 1, 4));
      for (const std::size_t shard : {std::size_t{0}, places - 1}) {
        for (const std::int32_t change : {1, -100, 100}) {
          const auto shift = [&, own = edited->shard(shard)](std::int32_t by) {
            edited->join_into(own.stream);
            launch(
                own.stream, "edit", 1, [=](std::size_t) { own.colinds[2] += by; },
                updates(own.colinds, own.nnz));
            edited->fork_from(own.stream);
          };
          shift(change);
          check_refused({"refresh_transpose", "edited", "drop_plans"},
                        [&] { refresh_transpose(group, matrix, transposed); });
          shift(-change);
          CHECK_NOTHROW(refresh_transpose(group, matrix, transposed));
        }
      }
    }
    group.check();
  }
}

/// Throws something else each time.
struct thrower {
  template <class... Arguments>
  double operator()(const Arguments&... /*arguments*/) const {
    throw std::domain_error("call " + std::to_string(++*calls));
  }

  int* calls;
};

TEST_CASE("what a callable throws on several shards is thrown once", "[SIM-17]") {
  int calls = 0;
  const thrower op{&calls};
  const auto test = [op](auto... arguments) { return op(arguments...) > 0; };
  using exercise = std::function<void(const place_group&, array&)>;
  const std::map<std::string, exercise> exercises{
      {"reduce",
       [&](const place_group& on, array& a) { static_cast<void>(reduce(on, a, 0.0, op)); }},
      {"scan", [&](const place_group& on, array& a) { inclusive_scan(on, a, a, op); }},
      {"transform", [&](const place_group& on, array& a) { transform(on, a, op); }},
      {"filter", [&](const place_group& on, array& a) { filter(on, a, test); }},
      {"unique", [&](const place_group& on, array& a) { unique(on, a, test); }},
      {"sort", [&](const place_group& on, array& a) { sort(on, a, test); }},
      {"graph",
       [&](const place_group& on, array& a) {
         const graph work = capture(on, [&] { transform(on, a, op, blocking::no); });
         work.launch();
         work.launch();
         a.sync();
       }},
      {"for_each_shard",
       [&](const place_group& on, array& a) {
         for_each_shard(on, a,
                        [&](const array_shard<double>& own) { launch(own.stream, "mine", 1, op); });
       }},
      {"engine", [&](const place_group& on, array& a) {
         array totals = array::allocate(on, on.size());
         const auto in = bind_engine(on, a);
         reduce(in.communicators, in.environments, in.iterators, in.sizes,
                bind_engine(on, totals).iterators, 0.0, op);
         totals.sync();
       }}};
  for (const auto& entry : exercises) {
    CAPTURE(entry.first);
    for (std::uint64_t seed = 0; seed < 4; ++seed) {
      const place_group group = make_group(4, seed);
      array data = upload(group, values(40, 1));
      const array unrelated = upload(group, values(8, 1));
      CHECK_THROWS_AS(entry.second(group, data), std::domain_error);
      CHECK(sum(group, unrelated) == 8);
      CHECK_NOTHROW(group.check());
    }
  }
}

TEST_CASE("an exception waits for the thread whose call it is", "[SIM-17]") {
  const place_group group = make_group(2);
  int calls = 0;
  array theirs = upload(group, values(8, 1));
  std::latch enqueued(1);
  std::latch others_done(1);
  std::future<void> thread = std::async(std::launch::async, [&] {
    transform(group, theirs, thrower{&calls}, blocking::no);
    enqueued.count_down();
    others_done.wait();
    theirs.sync();
  });
  enqueued.wait();
  CHECK_NOTHROW(group.sync());
  CHECK(calls == 2);
  others_done.count_down();
  CHECK_THROWS_AS(thread.get(), std::domain_error);

  std::thread([&] { transform(group, theirs, thrower{&calls}, blocking::no); }).join();
  CHECK_THROWS_AS(group.sync(), std::domain_error);
  CHECK_NOTHROW(group.check());
}

TEST_CASE("memory that was freed with work in flight serves any allocation", "[MEM-4]") {
  constexpr std::size_t granule = 4096;
  constexpr std::size_t size = 6 * granule / sizeof(double);
  const place_group group =
      place_group::simulated({.capacities = {10 * granule, 10 * granule}, .granularity = granule});
  const auto allocate = [&](bool contiguous, std::size_t color) {
    return contiguous ? array::allocate_contiguous(group, {size, size}, {.color = color})
                      : array::allocate(group, {size, size}, {.color = color});
  };
  for (const bool first : {false, true}) {
    for (const bool second : {false, true}) {
      array data = allocate(first, 0);
      fill(group, data, 1, blocking::no);
      check_throws(error_code::out_of_memory, {}, [&] { allocate(second, 1); });
      data = {};
      data = allocate(second, 1);
      fill(group, data, 2);
      CHECK(data.slice(0, 1).to_host() == values{2});
    }
  }
  group.check();
}

}  // namespace
}  // namespace sharded::test::stale_state
