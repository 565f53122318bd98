#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/min_max.hpp>
#include <sharded/algorithm/scan.hpp>
#include <sharded/algorithm/sort.hpp>
#include <sharded/algorithm/sum.hpp>
#include <sharded/sparse/spmv.hpp>

#include "tests/support/captures.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/matrices.hpp"

#include <array>

namespace sharded::test::capture_programs {
namespace {

constexpr std::size_t array_count = 3;

struct machine {
  const place_group& group;
  sharded_csr<double> matrix;
  std::vector<sharded_array<double>> arrays{};
  device_scalar<double> scalar{group};
  stream side = group.stream(group.size() - 1, 5);

  machine(const place_group& places, const host_csr<double>& host)
      : group(places), matrix(group, host, draw_csr_options(group, host.rows)) {
    for (std::size_t i = 0; i < array_count; ++i) {
      arrays.push_back(draw_array<double>(group, host.rows));
    }
    for (std::size_t i = 0; i < array_count; ++i) {
      prepare(group, matrix, arrays[i], arrays[(i + 1) % array_count], 1.0, 1.0);
    }
  }

  /// It only enqueues, so the calls that follow must be ordered after it.
  void rewrite(const std::vector<double>& values) {
    for (std::size_t i = 0; i < array_count; ++i) {
      arrays[i].copy_from_host(std::span(values).subspan(i, arrays[i].size()), blocking::no);
    }
    scalar.set(values.back());
  }

  [[nodiscard]] std::vector<double> contents() const {
    std::vector<double> all{scalar.get()};
    for (const sharded_array<double>& array : arrays) {
      const std::vector<double> part = array.to_host();
      all.insert(all.end(), part.begin(), part.end());
    }
    return all;
  }
};

using array = sharded_array<double>;
using call = void (*)(machine&, array& in, array& out);

constexpr std::array<call, 12> capturable{
    [](machine& m, array& in, array& out) {
      in.join_into(m.side);
      out.fork_from(m.side);
    },
    [](machine& m, array&, array&) {
      m.group.join_into(m.side);
      m.group.fork_from(m.side);
    },
    [](machine& m, array&, array& out) { iota(m.group, out, 0.25, blocking::no); },
    [](machine& m, array& in, array& out) { copy(m.group, in, out, blocking::no); },
    [](machine& m, array& in, array& out) { axpby(m.group, m.scalar, in, 0.5, out, blocking::no); },
    [](machine& m, array& in, array& out) { inclusive_sum(m.group, in, out, blocking::no); },
    [](machine& m, array& in, array&) { adjacent_difference(m.group, in, blocking::no); },
    [](machine& m, array& in, array& out) { dot_into(m.group, in, out, m.scalar); },
    [](machine& m, array& in, array&) { sum_into(m.group, in.slice(0, in.size() / 2), m.scalar); },
    [](machine& m, array& in, array&) { max_into(m.group, in, m.scalar); },
    [](machine& m, array& in, array& out) { spmv(m.group, m.matrix, in, out, 0.5, 0.25); },
    [](machine& m, array&, array&) { m.scalar.set(0.75); }};

constexpr std::array<call, 7> refusing{
    [](machine& m, array& in, array&) { static_cast<void>(sum(m.group, in)); },
    [](machine& m, array& in, array& out) { inclusive_sum(m.group, in, out); },
    [](machine& m, array&, array& out) { fill(m.group, out, 1); },
    [](machine& m, array&, array& out) { sort(m.group, out); },
    [](machine&, array& in, array& out) { copy_between(in, out, blocking::no); },
    [](machine&, array& in, array&) { static_cast<void>(array::allocate_like(in)); },
    [](machine& m, array&, array&) { m.group.sync(); }};

struct instruction {
  call made;
  std::size_t in;
  bool refuses;

  void run(machine& on) const { made(on, on.arrays[in], on.arrays[(in + 1) % array_count]); }
};

void replay_matches_eager(const place_group& group) {
  const std::size_t size = draw(1, draw(0, 5) == 0 ? 9000 : 200);
  const host_csr<double> host =
      matrix_with_rows<double>(std::vector<std::size_t>(size, 3), size, draw_seed());
  std::vector<instruction> program(draw(0, 10));
  for (instruction& next : program) {
    next.refuses = draw(0, 3) == 3;
    next.made = next.refuses ? refusing.at(draw(0, refusing.size() - 1))
                             : capturable.at(draw(0, capturable.size() - 1));
    next.in = draw(0, array_count - 1);
  }
  const std::array inputs{random_values<double>(size + array_count, draw_seed()),
                          random_values<double>(size + array_count, draw_seed())};
  machine eager(group, host);
  machine replayed(group, host);
  replayed.rewrite(inputs[1]);  // Still in flight when the capture begins.
  const recorded work(group, draw(0, 1) == 0 ? captured_by::library : captured_by::caller, [&] {
    for (const instruction& next : program) {
      PROPERTY_ASSERT(is_refused([&] { next.run(replayed); }) == next.refuses);
    }
  });
  for (const std::vector<double>& values : inputs) {
    eager.rewrite(values);
    replayed.rewrite(values);
    for (std::size_t launches = draw(1, 2); launches != 0; --launches) {
      for (const instruction& next : program) {
        if (!next.refuses) {
          next.run(eager);
        }
      }
      work.launch();
    }
    PROPERTY_ASSERT(same_bits(replayed.contents(), eager.contents()));
  }
}

TEST_CASE("a random program replays with the bits that it gives eagerly", "[CAP-16]") {
  check_on_groups(replay_matches_eager);
}

}  // namespace
}  // namespace sharded::test::capture_programs
