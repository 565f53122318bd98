#include <sharded/sharded.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/matrices.hpp"

#include <algorithm>
#include <cmath>

// What the simulator's counters and clock can show about the layers above the backend interface.
namespace sharded::test {
namespace {

using doubles = sharded_array<double>;

bool close_to(double value, double expected) {
  return std::abs(value - expected) <= 1e-9 * expected;
}

TEST_CASE("one split needs no waits", "[ARR-15]") {
  const place_group group = make_group(4);
  doubles a = doubles::allocate(group, 100);
  doubles b = doubles::allocate_like(a);
  iota(group, a, 0, blocking::no);
  axpby(group, 2, a, 0, b, blocking::no);
  copy(group, b, a, blocking::no);
  CHECK(sim::counts(group).waits == 0);

  doubles other = doubles::allocate(group, 100, {.color = 1});
  copy(group, a, other, blocking::no);
  CHECK(sim::counts(group).waits == 4);
  axpby(group, 1, a, 1, other, blocking::no);
  CHECK(sim::counts(group).waits == 4);
}

TEST_CASE("siblings do not wait for each other", "[ARR-15]") {
  // Both shards wait for both halves of x. If the second also waited for the first shard's product,
  // a race between the two streams' next tasks would be hidden.
  const place_group group = make_group(2);
  const sharded_csr matrix(group, generate_matrix<double>("gen:poisson5:4"));
  doubles x = doubles::allocate_contiguous(group, matrix.cols());
  doubles y = matrix.make_row_partitioned();
  iota(group, x);
  spmv(group, matrix, x, y);
  iota(group, x, 1, blocking::no);
  spmv(group, matrix, x, y);
  const auto peek = [&](std::size_t from, std::size_t shard) {
    launch(group.stream(from), "peek", 1, [](std::size_t) {}, reads(y.shard(shard)));
  };
  CHECK_NOTHROW(peek(1, 1));
  CHECK_THROWS_AS(peek(1, 0), sim::hazard_error);
  CHECK_THROWS_AS(peek(0, 1), sim::hazard_error);
}

TEST_CASE("an array forgets the streams that read it", "[ARR-17]") {
  const place_group group = make_group(2);
  const doubles x = upload(group, std::vector<double>(4, 1));
  std::vector<std::weak_ptr<detail::stream_state>> readers;
  for (int i = 0; i < 500; ++i) {
    const stream mine = group.make_stream(0);
    readers.emplace_back(detail::internals::state(mine));
    copy(group, x, doubles::allocate(group, {{4, 0, mine}}), blocking::no);
    make_stream_wait_for(group.stream(1, 1), mine);
    group.stream(1, 1).record().sync();
  }
  CHECK(std::ranges::count(readers, false, &std::weak_ptr<detail::stream_state>::expired) < 100);
  group.check();
}

TEST_CASE("a write waits for every one of many readers", "[ARR-12]") {
  const place_group group = make_group(2);
  doubles x = upload(group, std::vector<double>(4, 1));
  std::vector<doubles> copies(40);
  for (doubles& reader : copies) {
    reader = doubles::allocate(group, {{4, 0, group.make_stream(0)}});
  }
  for (doubles& reader : copies) {
    copy(group, x, reader, blocking::no);
  }
  fill(group, x, 2, blocking::no);
  for (const doubles& reader : copies) {
    CHECK(reader.to_host() == std::vector<double>(4, 1));
  }
  group.check();
}

TEST_CASE("calls block unless told not to", "[ELEM-10]") {
  const place_group group = make_group(2);
  doubles array = upload(group, std::vector<double>(10));
  int calls = 0;
  const auto count = [&calls](double&) { ++calls; };
  for_each(group, array, count);
  CHECK(calls == 10);
  for_each(group, array, count, blocking::no);
  CHECK(calls == 10);
  array.sync();
  CHECK(calls == 20);
}

TEST_CASE("a blocking call waits even when it fails", "[ARR-19]") {
  for (const blocking mode : {blocking::yes, blocking::no}) {
    const place_group group = make_group(2);
    doubles array = upload(group, std::vector<double>(10));
    std::vector<double> back(10);
    sim::inject(group, {.fail_submit = 2});
    check_throws(error_code::backend_failure, {"fail_submit"},
                 [&] { array.copy_to_host(back, mode); });
    // Only the host's wait can order another stream after the copy of the first shard.
    const auto overwrite = [&] {
      launch(group.stream(1), "overwrite", 1, [](std::size_t) {}, writes(array.shard(0)));
    };
    if (mode == blocking::yes) {
      CHECK_NOTHROW(overwrite());
      group.sync();
    } else {
      CHECK_THROWS_AS(overwrite(), sim::hazard_error);
    }
  }
}

TEST_CASE("the simulator has no CUDA streams", "[STREAM-9]") {
  const place_group group = make_group(2);
  CUstream_st* const legacy = nullptr;
  const auto unsupported = [](const std::function<void()>& call) {
    check_throws(error_code::unsupported, {"simulated"}, call);
  };
  unsupported([&] { static_cast<void>(group.stream(0).native_handle()); });
  unsupported([&] { static_cast<void>(group.borrow_stream(0, legacy)); });
  unsupported([&] { group.fork_from(legacy); });
  check_refused({"neither"}, [&] { make_stream_wait_for(legacy, legacy); });
  CHECK_NOTHROW(group.fork_from(group.make_stream(0)));
}

TEST_CASE("a planned product is one task a shard", "[SPMV-6]") {
  const place_group group = make_group(3);
  const sharded_csr matrix(group, generate_matrix<double>("gen:poisson5:10"));
  doubles x = doubles::allocate_contiguous(group, matrix.cols());
  doubles y = matrix.make_row_partitioned();
  iota(group, x, 0, blocking::no);
  spmv(group, matrix, x, y);
  const sim::call_counts before = sim::counts(group);
  spmv(group, matrix, x, y, 2, 1);
  const sim::call_counts after = sim::counts(group);
  CHECK(after.submits - before.submits == 3);
  CHECK(after.allocations == before.allocations);
  CHECK(after.waits == before.waits);
}

TEST_CASE("a stale plan is reported", "[SPMV-10]") {
  check_property([] {
    const place_group group = make_group(1);
    host_csr<double> host =
        matrix_with_rows<double>({draw(2, 90)}, 100, draw_seed(), columns::distinct);
    sharded_csr matrix(group, host);
    const doubles x = upload(group, std::vector<double>(100, 1));
    doubles y = matrix.make_row_partitioned();
    auto indices = sharded_array<int>::adopt(group, {{matrix.shard(0).colinds, host.nnz()}});
    const auto multiply = [&] {
      spmv(group, matrix, x, y);
      group.check();
    };
    multiply();
    const std::size_t first = draw(0, host.nnz() - 2);
    std::swap(host.colinds[first], host.colinds[draw(first + 1, host.nnz() - 1)]);
    indices.copy_from_host(host.colinds);
    check_refused({"drop_plans"}, multiply);
    matrix.drop_plans();
    multiply();
  });
}

TEST_CASE("rebalance shares out empty rows", "[BAL-11]") {
  const place_group group = make_group(2);
  std::vector<std::size_t> lengths(400'000, 0);
  std::fill_n(lengths.begin(), 1000, 2);
  sharded_csr matrix(group, matrix_with_rows<double>(lengths, 10, 1));
  rebalance(group, matrix, upload(group, std::vector<double>(10), backing::contiguous));
  CHECK(matrix.boundaries()[0] > 150'000);
  CHECK(matrix.boundaries()[0] < 250'000);
}

TEST_CASE("shard times follow the cost model", "[BAL-10]") {
  const sim::cost_model costs{
      .per_task = 0, .per_byte = 0, .per_row = 1, .per_nonzero = 10, .per_scattered_gather = 1000};
  const place_group group = place_group::simulated({.speeds = {1, 4}, .costs = costs});
  // Only the first entry of a shard, and the jump to column 900, are far from their neighbours.
  const host_csr<double> host{
      3, 1000, {0, 2, 4, 7}, {0, 1, 1, 2, 2, 3, 900}, {1, 1, 1, 1, 1, 1, 1}};
  const sharded_csr matrix(group, host, {.boundaries = {2}});
  const doubles x = upload(group, std::vector<double>(1000), backing::contiguous);
  const split_timing timing = spmv_shard_times(group, matrix, x);
  CHECK(close_to(timing.shard_seconds[0], 2 + 40 + 1000));
  CHECK(close_to(timing.shard_seconds[1], (1 + 30 + 2000) / 4.0));
  CHECK(close_to(timing.product_seconds, timing.shard_seconds[0]));
}

TEST_CASE("rebalance keeps the fastest split", "[BAL-9]") {
  const sim::cost_model costs{
      .per_task = 0, .per_byte = 0, .per_row = 0, .per_nonzero = 1, .per_scattered_gather = 0};
  const place_group group = place_group::simulated({.speeds = {1, 3}, .costs = costs});
  sharded_csr matrix(group, matrix_with_rows<double>(std::vector<std::size_t>(1000, 2), 50, 1));
  const doubles x = upload(group, std::vector<double>(50), backing::contiguous);
  const double* const values = matrix.shard(0).values;

  SECTION("a gain that is too small moves nothing") {
    const rebalance_report report = rebalance(group, matrix, x, {.min_gain = 0.9});
    CHECK((report.trials.size() > 1 && !report.changed() && matrix.shard(0).values == values));
    CHECK(rebalance(group, matrix, x, {.rounds = 0}).trials.size() == 1);
    check_refused({"min_gain"}, [&] { rebalance(group, matrix, x, {.min_gain = std::nan("")}); });
  }
  SECTION("a place three times as fast gets three times the rows") {
    std::size_t reported = 0;
    const rebalance_report report = rebalance(
        group, matrix, x, {.rounds = 30, .on_trial = [&](const split_timing&) { ++reported; }});
    CHECK(reported == report.trials.size());
    CHECK(reported < 30);
    CHECK(std::abs(static_cast<int>(matrix.boundaries()[0]) - 250) <= 1);
    CHECK(close_to(report.before().product_seconds, 1000));
    CHECK_FALSE(rebalance(group, matrix, x).changed());
  }
}

TEST_CASE("rebalance goes back to an earlier, faster trial", "[BAL-9]") {
  // Dear empty rows mislead the rate by nonzeros, so the trials do not always improve.
  const sim::cost_model costs{
      .per_task = 0, .per_byte = 0, .per_row = 50, .per_nonzero = 1, .per_scattered_gather = 0};
  int went_back = 0;
  check_property(
      [&] {
        const place_group group = place_group::simulated({.domains = draw(2, 4), .costs = costs});
        const host_csr<float> host = draw_matrix<float>();
        sharded_csr matrix(group, host);
        const sharded_array<float> x =
            upload(group, std::vector<float>(host.cols), backing::contiguous);
        const rebalance_report report = rebalance(group, matrix, x, {.min_gain = 0});
        const double best =
            std::ranges::min(report.trials, {}, &split_timing::product_seconds).product_seconds;
        PROPERTY_ASSERT(report.after().product_seconds == best);
        PROPERTY_ASSERT(matrix.boundaries() == report.after().boundaries &&
                        matrix.to_host() == host);
        went_back += report.changed() && report.kept + 1 != report.trials.size() ? 1 : 0;
      },
      300);
  CHECK(went_back > 0);
}

}  // namespace
}  // namespace sharded::test
