#include <sharded/algorithm/fill.hpp>
#include <sharded/io/generators.hpp>
#include <sharded/places/launch.hpp>
#include <sharded/places/place_group.hpp>
#include <sharded/sparse/rebalance.hpp>
#include <sharded/sparse/rows.hpp>
#include <sharded/sparse/spmv.hpp>
#include <sharded/sparse/transpose.hpp>

#include "spec/model/rows.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/faults.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/matrices.hpp"

#include <nlohmann/json.hpp>

#include <cmath>
#include <optional>
#include <set>
#include <sstream>

namespace sharded::test {
namespace {

using block = sharded_array<double>;

host_csr<double> small_grid() {
  return generate_matrix<double>("gen:poisson5:3");
}

/// On another color than a matrix's, and still being written.
block pending_block(const place_group& group, const std::vector<double>& values,
                    backing kind = backing::separate) {
  block array = kind == backing::separate
                    ? block::allocate(group, values.size(), {.color = 1})
                    : block::allocate_contiguous(group, values.size(), {.color = 1});
  copy_between(upload(group, values), array, blocking::no);
  return array;
}

TEST_CASE("a stale replica is reported", "[OPER-4][OPER-2]") {
  const place_group group = make_group(2);
  const sharded_csr matrix(group, small_grid());
  const block halves = upload(group, std::vector<double>(18, 1), backing::contiguous);
  block x = halves.slice(0, 9);
  block y = halves.slice(9, 18);
  std::optional replica = replicated_array(group, x);
  const auto multiply = [&] { spmv(group, matrix, *replica, y); };
  multiply();
  x.fork_from(group.make_stream(0));
  const sim::call_counts before = sim::counts(group);
  multiply();
  CHECK(sim::counts(group).submits == before.submits + 2);

  fill(group, x.slice(8, 9), 2, blocking::no);
  CHECK_NOTHROW(prepare(group, matrix, *replica, y));
  check_throws(error_code::hazard, {"stale replica", "\"fill\"", "\"spmv\"", "refresh", __FILE__},
               multiply);
  replica->refresh(x);
  spmv(group, matrix, *replica, x);
  check_throws(error_code::hazard, {"stale replica"}, multiply);
  replica->refresh(x);
  group.sync();
  launch(group.stream(0), "mine", 1, [](std::size_t) {}, updates(x.contiguous_data(), 1));
  check_throws(error_code::hazard, {"\"mine\""}, multiply);
  group.sync();

  replica = replicated_array(group, upload(group, std::vector<double>(9, 1)));
  fill(group, x, 3);
  multiply();
  CHECK(y.to_host() == model::spmv(small_grid(), std::vector<double>(9, 1)));
}

TEST_CASE("the gaps of an operand need not have been written", "[SPMM-2]") {
  const place_group group = make_group(3);
  const sharded_csr matrix(group, small_grid());
  for (const bool contiguous : {false, true}) {
    const auto allocate = [&] {
      return contiguous ? block::allocate_contiguous(group, {10, 14, 21})
                        : block::allocate(group, {11, 12, 22});
    };
    const block B = allocate();
    const block C = allocate();
    for (std::size_t row = 0; row < 9; ++row) {
      fill(group, B.slice(5 * row, 5 * row + 2), 1);
    }
    spmm(group, matrix, {B, 5}, {C.slice(0, 45), 5}, 2);
    CHECK(C.slice(40, 42).to_host() == std::vector<double>{2, 2});
    check_throws(error_code::hazard, {"uninitialized"},
                 [&] { static_cast<void>(C.slice(42, 43).to_host()); });
  }
}

TEST_CASE("from_device moves each array once", "[CSR-13]") {
  // At these prices, the microseconds of a copy are its bytes.
  const place_group group = place_group::simulated(
      {.costs = {.per_task = 0, .per_byte = 1e-6}, .trace = sim::tracing::on});
  const host_csr<double> host = matrix_with_rows<double>({5, 6, 7, 8, 9}, 20, 1);
  const stream mine = group.make_stream(0);
  const csr_on_device source(group, mine, host, host.offsets);
  const sharded_csr matrix = source.import(group, mine, {.boundaries = {2}});
  std::stringstream text;
  sim::write_trace(group, text);
  const nlohmann::json trace = nlohmann::json::parse(text);
  std::multiset<long> copies;
  for (const nlohmann::json& event : trace.at("traceEvents")) {
    // The check of the columns copies one word each way.
    if (const long bytes = std::lround(event.value("dur", 0.0));
        bytes > 8 && event.at("name").get<std::string>().ends_with("from_device")) {
      copies.insert(bytes);
    }
  }
  // The caller's offsets, and then the offsets, indices and values of each shard.
  CHECK(copies == std::multiset<long>{6L * 8, 3L * 4, 11L * 4, 11L * 8, 4L * 4, 24L * 4, 24L * 8});
}

TEST_CASE("the slices of a contiguous matrix keep their places", "[CSR-14]") {
  const place_group group = place_group::simulated({.domains = 3, .granularity = 4096});
  const std::vector<std::size_t> lengths{1024, 3072, 2048};
  const sharded_csr matrix(group, matrix_with_rows<double>(lengths, 50, 1),
                           {.boundaries = {1, 2}, .backing = backing::contiguous});
  for (std::size_t place = 0; place < lengths.size(); ++place) {
    // Two offsets, and 12 bytes an entry.
    CHECK(group.memory_usage(place).bytes == 8 + (12 * lengths[place]));
  }
}

TEST_CASE("faults in SpMM, with replicas, gaps and scalars", "[SIM-29][SIM-30]") {
  const std::vector<double> b = random_values<double>(27, 1);
  const std::vector<double> c = random_values<double>(27, 2);
  for (const backing kind : {backing::separate, backing::contiguous}) {
    const fault_sites sites = check_faults([&](place_group& group, const attempt& attempt) {
      const sharded_csr matrix(group, small_grid(), {.boundaries = {2, 7}});
      const block B = pending_block(group, b, kind);
      const block old = pending_block(group, c);
      block C = pending_block(group, c, kind);
      device_scalar<double> beta(group);
      attempt([&] {
        const replicated_array copies(group, B, {.color = 2});
        prepare_spmm(group, matrix, {copies, 3}, {C, 3}, 2, 1.0, beta);
        copy_between(old, C, blocking::no);
        beta.set(0.5);
        spmm(group, matrix, {copies, 3}, {C, 3}, 2, 1.0, beta);
      });
      beta.set(0);
      return C.to_host() == model::spmm(small_grid(), b, 3, c, 3, 2, 1.0, 0.5);
    });
    CHECK(sites.needed_waits > 0);
  }
}

TEST_CASE("faults in timing an SpMM", "[SIM-29][SIM-30]") {
  const fault_sites sites = check_faults([](place_group& group, const attempt& attempt) {
    const sharded_csr matrix(group, small_grid());
    const block B = pending_block(group, std::vector<double>(18, 1), backing::contiguous);
    split_timing timing;
    attempt([&] { timing = spmm_shard_times(group, matrix, B, 2); });
    return timing.shard_seconds.size() == 3 && std::ranges::min(timing.shard_seconds) > 0;
  });
  CHECK(sites.allocations > 0);
}

TEST_CASE("faults in a matrix from the device", "[SIM-29][SIM-30]") {
  const host_csr<double> host = small_grid();
  const auto check_offsets = [&host](const auto& offsets) {
    const fault_sites sites = check_faults([&](place_group& group, const attempt& attempt) {
      const stream mine = group.make_stream(2);
      const csr_on_device source(group, mine, host, offsets);
      std::optional<sharded_csr<double>> matrix;
      attempt([&] { matrix = source.import(group, mine); });
      return matrix && matrix->to_host() == host;
    });
    CHECK(sites.needed_waits == 1);
  };
  check_offsets(host.offsets);
  check_offsets(std::vector<std::int32_t>(host.offsets.begin(), host.offsets.end()));
}

TEST_CASE("faults in transposing, scaling and summarizing", "[SIM-29][SIM-30]") {
  const host_csr<double> host = matrix_with_rows<double>({2, 3, 1, 2}, 4, 1);
  const std::vector<double> factors = random_values<double>(4, 1);
  const host_csr<double> expected = model::transpose(model::scaled(host, factors, factors));
  const fault_sites building = check_faults([&](place_group& group, const attempt& attempt) {
    const sharded_csr matrix(group, host);
    std::optional<sharded_csr<double>> transposed;
    attempt([&] { transposed = transpose(group, matrix, {.color = 1}); });
    return transposed && transposed->to_host() == model::transpose(host);
  });
  CHECK(building.allocations > 0);
  const fault_sites using_it = check_faults([&](place_group& group, const attempt& attempt) {
    sharded_csr matrix(group, host);
    sharded_csr transposed = transpose(group, matrix, {.color = 2});
    const block by = pending_block(group, factors);
    block norms = block::allocate(group, {0, 3, 1});
    block entries = block::allocate(group, 4, {.color = 1});
    attempt([&] {
      // Scaling is in place, so a retry starts from the first values.
      matrix.sync();
      for (std::size_t i = 0; i < matrix.shard_count(); ++i) {
        const csr_shard<double> shard = matrix.shard(i);
        launch(
            shard.stream, "restore", shard.nnz,
            [to = shard.values, from = host.values.data() + shard.nnz_offset](std::size_t k) {
              to[k] = from[k];
            },
            writes(shard.values, shard.nnz));
      }
      scale_rows(group, matrix, by, blocking::no);
      scale_columns(group, matrix, by, blocking::no);
      refresh_transpose(group, matrix, transposed, blocking::no);
      row_norms(group, transposed, norms, norm_kind::one, blocking::no);
      diagonal(group, transposed, entries, blocking::no);
    });
    return norms.to_host() == model::one_norms(expected) &&
           entries.to_host() == model::diagonal(expected);
  });
  CHECK(using_it.needed_waits > 0);
}

}  // namespace
}  // namespace sharded::test
