#include "sparse/row_merge.hpp"
#include "spec/model/algebra.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/matrices.hpp"

#include <atomic>
#include <barrier>
#include <cstring>
#include <numeric>
#include <thread>

// A GPU runs the kernels of `spgemm` with several lanes for each row, and the other backends with
// one. Here each lane is a thread.
namespace sharded::test::row_teams {
namespace {

using namespace detail::teams;
using detail::matrix_rows;
using detail::shard_rows;

struct meeting_place {
  static constexpr unsigned lanes = 4;

  std::barrier<> barrier{lanes};
  std::array<std::array<std::byte, 32>, lanes> offered{};
};

struct thread_team {
  static constexpr unsigned lanes = meeting_place::lanes;
  static constexpr unsigned capacity = 16;

  unsigned lane;
  meeting_place* place;

  void sync() const { place->barrier.arrive_and_wait(); }
  template <class T>
  [[nodiscard]] T shuffle(const T& value, unsigned from) const {
    T taken = value;
    std::memcpy(place->offered.at(lane).data(), &value, sizeof(T));
    sync();
    std::memcpy(&taken, place->offered.at(from).data(), sizeof(T));
    sync();
    return taken;
  }
  [[nodiscard]] unsigned ballot(bool holds) const {
    return join_lanes(*this, holds ? 1U << lane : 0U, std::bit_or());
  }
  [[nodiscard]] std::int32_t least(std::int32_t value) const {
    return join_lanes(*this, value, std::ranges::min);
  }
  static std::int32_t claim(std::int32_t* slot, std::int32_t empty, std::int32_t value) {
    std::atomic_ref(*slot).compare_exchange_strong(empty, value);
    return empty;
  }
  static void set_bits(std::uint32_t* word, std::uint32_t bits) { std::atomic_ref(*word) |= bits; }
};

template <class Job>
void run_team(std::size_t count, const Job& job) {
  meeting_place place;
  typename Job::template fast_memory<thread_team::capacity> memory{};
  std::vector<std::jthread> threads;
  threads.reserve(thread_team::lanes);
  for (unsigned lane = 0; lane < thread_team::lanes; ++lane) {
    threads.emplace_back([&, team = thread_team{lane, &place}] {
      for (std::size_t i = 0; i < count; ++i) {
        job(team, i, memory);
        team.sync();  // On a GPU, the next row has other memory.
      }
    });
  }
}

struct one_shard {
  explicit one_shard(const host_csr<double>& host)
      : offsets(host.offsets.begin(), host.offsets.end()),
        shard{host.rows, &offsets.back(), host.colinds.data(),
              reinterpret_cast<const std::byte*>(host.values.data())} {}

  [[nodiscard]] matrix_rows rows() const { return {shard, nullptr, 0, sizeof(double)}; }

  std::vector<std::int32_t> offsets;
  shard_rows shard;
};

host_csr<double> merge_with_team(const host_csr<double>& a, const host_csr<double>& b,
                                 bool is_sum) {
  const one_shard left(a);
  const one_shard right(b);
  const merge_operands operands{left.rows(), right.rows(), is_sum};
  // So short that a row takes several windows, and a window several steps of the lanes.
  constexpr std::size_t groups = 5;
  std::vector<std::uint32_t> bitmaps(2 * groups * bitmap_pattern::group_words, ~0U);
  const auto pass_over_pattern = [&](const pattern_output& out) {
    run_team(a.rows, short_row_pattern{operands, out});
    run_team(2, bitmap_pattern{operands, out, a.rows, 2, bitmaps.data(), groups});
  };
  host_csr<double> c{a.rows, b.cols, std::vector<std::int64_t>(a.rows + 1)};
  pass_over_pattern({0, c.offsets.data() + 1, nullptr, nullptr});
  std::partial_sum(c.offsets.begin(), c.offsets.end(), c.offsets.begin());
  const std::vector<std::int32_t> offsets(c.offsets.begin(), c.offsets.end());
  c.colinds.resize(static_cast<std::size_t>(offsets.back()));
  c.values.resize(c.colinds.size());
  pass_over_pattern({0, nullptr, offsets.data(), c.colinds.data()});
  run_team(a.rows, merged_values<double>{operands,
                                         {nullptr, 0.3},
                                         {nullptr, -7},
                                         0,
                                         offsets.data(),
                                         c.colinds.data(),
                                         c.values.data()});
  return c;
}

TEST_CASE("lanes that share a row give the model's product and sum", "[GEMM-5]") {
  const std::vector<std::size_t> lengths{0, 1, 2, 3, 4, 5, 7, 9, 16, 17, 2, 1};
  const auto matrix = [&](std::size_t cols, std::uint64_t seed) {
    return matrix_with_rows<double>(lengths, cols, seed, columns::ascending);
  };
  const auto left = matrix_with_rows<double>({0, 1, 2, 3, 5, 12}, 12, 1, columns::ascending);
  for (const std::size_t cols : {17U, 400U, 12'000U}) {
    CHECK(merge_with_team(left, matrix(cols, 2), false) == model::spgemm(left, matrix(cols, 2)));
    CHECK(merge_with_team(matrix(cols, 3), matrix(cols, 4), true) ==
          model::add(0.3, matrix(cols, 3), -7.0, matrix(cols, 4)));
  }
}

}  // namespace
}  // namespace sharded::test::row_teams
