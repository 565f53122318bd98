#include "tests/property/operations.hpp"

#include <sharded/places/launch.hpp>
#include <sharded/places/place_group.hpp>

#include "tests/support/captures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/groups.hpp"

#include <set>
#include <sstream>

namespace sharded::test::operation_table {
namespace {

struct entry {
  std::string key;
  std::string under_capture;
  bool blocks;
  bool has_ranks;
  exercise call;
};

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream in(text);
  for (std::string part; std::getline(in, part, separator);) {
    part.erase(0, part.find_first_not_of(" `"));
    parts.push_back(part.erase(part.find_last_not_of(" `") + 1));
  }
  return parts;
}

/// The table's entries, each with its call.
std::vector<entry> read_table() {
  exercises all;
  add_ranks(all);
  const exercises of_ranks = all;
  for (const auto add : {add_algorithms, add_arrays, add_matrices, add_places}) {
    add(all);
  }
  std::vector<entry> entries;
  for (const std::string& line : split(operations_page(), '\n')) {
    if (!line.starts_with("| `")) {
      continue;
    }
    const std::vector<std::string> cells = split(line, '|');
    REQUIRE(std::set<std::string>{"captures", "refuses", "harmless"}.contains(cells.at(3)));
    for (const std::string& name : split(cells[1], ',')) {
      const std::string key = cells[2].empty() ? name : name + ", " + cells[2];
      CAPTURE(key);
      REQUIRE(all.contains(key));
      entries.push_back(
          {key, cells[3], cells.at(4) == "yes", of_ranks.contains(key), all.extract(key).mapped()});
    }
  }
  REQUIRE(all.empty());
  return entries;
}

void for_each_that(
    std::string_view under_capture,
    const std::function<void(const place_group&, captured_by, const exercise&)>& check) {
  with_group(2, [&](const place_group& group) {
    for (const entry& next : read_table()) {
      for (const captured_by who : {captured_by::library, captured_by::caller}) {
        if (next.under_capture == under_capture && (!next.has_ranks || can_be_ranks(group))) {
          CAPTURE(next.key, who);
          check(group, who, next.call);
        }
      }
    }
  });
}

std::size_t submits_of(const place_group& group) {
  return group.backend() == backend_kind::sim ? sim::counts(group).submits : 0;
}

/// Captures `call` between two others, and checks that the graph holds those two alone.
void check_records_nothing(operands& o, captured_by who, const std::function<void()>& call) {
  std::vector<double> expected = o.contents();
  std::size_t submits = 0;
  const recorded work(o.group, who, [&] {
    o.marker.set(1);
    submits = submits_of(o.group);
    call();
    submits = submits_of(o.group) - submits;
    o.marker.set(2);
  });
  CHECK(submits == 0);
  CHECK(same_bits(o.contents(), expected));
  work.launch();
  expected.back() = 2;
  CHECK(same_bits(o.contents(), expected));
}

TEST_CASE("every operation that captures replays as it would run", "[CAP-11]") {
  for_each_that("captures", [](const place_group& group, captured_by who, const exercise& call) {
    operands eager(group);
    operands replayed(group);
    const recorded work(group, who, [&] { call(replayed); });
    CHECK(same_bits(replayed.contents(), eager.contents()));
    for (const std::uint64_t seed : {10U, 20U}) {
      eager.rewrite(seed);
      replayed.rewrite(seed);
      const std::vector<double> before = eager.contents();
      call(eager);
      work.launch();
      group.sync();
      CHECK(!same_bits(eager.contents(), before));
      CHECK(same_bits(replayed.contents(), eager.contents()));
    }
  });
}

TEST_CASE("every operation that refuses leaves the capture as it was", "[CAP-12]") {
  for_each_that("refuses", [](const place_group& group, captured_by who, const exercise& call) {
    operands o(group);
    check_records_nothing(o, who, [&] { CHECK(is_refused([&] { call(o); })); });
    CHECK_NOTHROW(call(o));
    group.sync();
  });
}

TEST_CASE("every harmless operation records nothing", "[CAP-13]") {
  for_each_that("harmless", [](const place_group& group, captured_by who, const exercise& call) {
    operands o(group);
    check_records_nothing(o, who, [&] { call(o); });
  });
}

TEST_CASE("an operation blocks if the table says so", "[CAP-14]") {
  for (const entry& next : read_table()) {
    // The simulator runs nothing until the host waits. The code that waits is above the backend
    // interface.
    const place_group group = place_group::simulated(sim::options{.seed = 0});
    operands o(group);
    const auto ran = std::make_shared<bool>(false);
    launch(group.stream(0), "earlier work", [ran] { *ran = true; }, [](native_stream) {});
    group.fork_from(group.stream(0));
    o.earlier = group.stream(0).record();
    next.call(o);
    CAPTURE(next.key);
    CHECK(*ran == next.blocks);
    group.check();
  }
}

TEST_CASE("a repeated operation allocates nothing", "[ALLOC-1]") {
  const std::set<std::string> may_allocate{"sort",
                                           "sort_by_key",
                                           "copy_if",
                                           "filter",
                                           "remove_if",
                                           "unique",
                                           "spmv_shard_times",
                                           "spmm_shard_times",
                                           "rebalance",
                                           "sharded_array::repartition",
                                           "sharded_csr::repartition"};
  const std::set<std::string> must_allocate{"sharded_array::allocate",
                                            "sharded_array::allocate_contiguous",
                                            "sharded_array::allocate_like",
                                            "device_scalar",
                                            "replicated_array",
                                            "sharded_csr",
                                            "sharded_csr::from_device",
                                            "sharded_csr::adopt",
                                            "sharded_csr::make_row_partitioned",
                                            "sharded_csr::make_column_partitioned",
                                            "transpose",
                                            "stop_flag",
                                            "sharded_csr::from_triplets",
                                            "sharded_csr::make_vector",
                                            "sum_duplicates",
                                            "spgemm",
                                            "amg",
                                            "amg::refresh",
                                            "add",
                                            "solve",
                                            "cg",
                                            "minres",
                                            "gmres",
                                            "bicgstab",
                                            "capture",
                                            "place_memory_resource::allocate",
                                            "place_memory_resource::allocate_async",
                                            "place_memory_resource::allocate_sync"};
  // Their calls take memory and give it back.
  const std::set<std::string> scratch_users{"block_combine, with coefficients on the host",
                                            "reduce, over ranks",
                                            "inclusive_scan, over ranks",
                                            "exclusive_scan, over ranks",
                                            "place_memory_resource::deallocate, on a stream",
                                            "place_memory_resource::deallocate_async, on a stream"};
  with_group(2, [&](const place_group& group) {
    for (const entry& next : read_table()) {
      const std::string name = split(next.key, ',').front();
      if (may_allocate.contains(name) || scratch_users.contains(next.key) ||
          (next.has_ranks && !can_be_ranks(group))) {
        continue;
      }
      operands o(group);
      const auto allocations_after_call = [&] {
        next.call(o);
        group.sync();
        return allocation_count(group);
      };
      CAPTURE(next.key);
      const std::size_t warm = allocations_after_call();
      CHECK((allocations_after_call() != warm) == must_allocate.contains(name));
    }
  });
}

}  // namespace
}  // namespace sharded::test::operation_table
