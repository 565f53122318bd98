#include <sharded/sharded.hpp>

#include "sim/sim_backend.hpp"
#include "tests/sim/check_hazard.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/property.hpp"
#include "tests/support/recording_backend.hpp"
#include "tests/support/rig.hpp"

#include <algorithm>
#include <random>
#include <vector>

namespace sharded::test::many_streams {
namespace {

/// So many streams that their clocks share snapshots. They use slices of one range, or all of it,
/// and meet at barriers that may leave one out. The oracle gives its verdict on each task.
class crowd {
 public:
  explicit crowd(std::uint64_t seed)
      : random_(seed), on_(record_calls(detail::make_sim_backend({.domains = size}), oracle_)) {}

  void phase() {
    const std::size_t kind = below(8);
    if (kind < 4) {
      barrier();
    } else if (kind == 4) {
      on_->synchronize(on_[below(size)]);
    }
    const std::size_t shape = below(6);
    const std::size_t shift = below(2) * below(size);
    for (std::size_t i = 0; i < size; ++i) {
      const auto slice = data_.subspan((i + shift) % size, 1);
      use(i, shape < 2
                 ? reads(data_)
                 : memory_access{static_cast<access_mode>(shape % 3), slice.data(), sizeof(word)});
    }
  }

  std::size_t hazards = 0;
  std::size_t clean = 0;

 private:
  static constexpr std::size_t size = 40;

  std::size_t below(std::size_t bound) { return random_() % bound; }

  void barrier() {
    const std::size_t hub = below(size);
    const std::size_t late = below(2 * size);
    const std::size_t early = below(2 * size);
    const std::size_t members = below(4) == 0 ? size / 2 : size;
    for (std::size_t i = 0; i < members; ++i) {
      if (i != late) {
        on_.wait(hub, (hub + i) % size);
      }
    }
    for (std::size_t i = 0; i < size; ++i) {
      if (i != early) {
        on_.wait(i, hub);
      }
    }
  }

  void use(std::size_t stream, const memory_access& access) {
    oracle_.findings.clear();
    try {
      on_.submit(stream, "use", {access});
      PROPERTY_ASSERT(oracle_.findings.empty());
      ++clean;
    } catch (const sim::hazard_error& hazard) {
      PROPERTY_ASSERT(oracle_.findings.contains(std::string(to_string(hazard.kind()))));
      ++hazards;
    }
  }

  std::mt19937_64 random_;
  recording oracle_;
  rig on_;
  std::span<word> data_ = on_.make(0, std::vector<word>(size));
};

TEST_CASE("among many streams the checker still agrees with the oracle", "[SIM-1][SIM-45]") {
  std::size_t hazards = 0;
  std::size_t clean = 0;
  check_property(
      [&] {
        crowd program(draw(0, 1 << 30));
        for (int phase = 0; phase < 12; ++phase) {
          program.phase();
        }
        hazards += program.hazards;
        clean += program.clean;
      },
      30);
  CHECK(std::min(hazards, clean) > 1000);
}

TEST_CASE("work follows a graph only if it follows that launch", "[SIM-45]") {
  const place_group group = place_group::simulated(20);
  auto data = sharded_array<int>::allocate(group, 20);
  const graph filling = capture(group, [&] { fill(group, data, 1, blocking::no); });
  const stream launcher = group.make_stream(0);
  const stream reader = group.make_stream(0);
  const auto read = [&] { launch(reader, "read", 1, [](std::size_t) {}, reads(data.shard(19))); };
  filling.launch(launcher);
  make_stream_wait_for(reader, launcher);
  read();
  make_stream_wait_for(launcher, reader);
  filling.launch(launcher);
  check_hazard(sim::hazard_kind::read_after_write, {"\"fill\"", "in a graph"}, read);
  group.check();
}

TEST_CASE("waits and tasks grow in proportion to the places", "[SIM-45]") {
  const auto counts_on = [](std::size_t places) {
    const place_group group = place_group::simulated(places);
    const sharded_csr<double> matrix(group, generate_matrix<double>("gen:poisson5:32"));
    const sharded_csr<double> mirror = transpose(group, matrix);
    auto x = sharded_array<double>::allocate_contiguous(group, matrix.cols());
    auto y = sharded_array<double>::allocate_contiguous(group, matrix.rows());
    fill(group, x, 1.0, blocking::no);
    for (int round = 0; round < 3; ++round) {
      spmv(group, matrix, x, y);
      spmv(group, mirror, y, x);
    }
    static_cast<void>(cg(group, matrix, y, x, {.max_iterations = 4}));
    auto separate = matrix.make_row_partitioned();
    spmv(group, matrix, replicated_array<double>(group, x), separate);
    spmv(group, matrix, separate, y);
    sort(group, x);
    group.check();
    return sim::counts(group);
  };
  const sim::call_counts few = counts_on(64);
  const sim::call_counts many = counts_on(256);
  CHECK(many.waits < 5 * few.waits);
  CHECK(many.submits < 5 * few.submits);
}

}  // namespace
}  // namespace sharded::test::many_streams
