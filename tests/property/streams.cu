#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/places/launch.hpp>

#include "spec/model/elementwise.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/settings.hpp"

#include <functional>

namespace sharded::test::streams_test {
namespace {

using ints = sharded_array<int>;

/// Adds one to each cell, on a GPU only after a few milliseconds: what does not wait for it sees
/// the old value. On the simulator a missing wait is a hazard in any case.
void slow_increment(const stream& on, int* cells, std::size_t count = 1) {
  launch(
      on, "slow increment", count,
      [cells] SHARDED_FN(std::size_t i) {
        const int old = cells[i];
#if defined(__CUDA_ARCH__)
        for (const long long start = clock64(); clock64() - start < 4'000'000;) {
        }
#endif
        cells[i] = old + 1;
      },
      updates(cells, count));
}

TEST_CASE("each way of waiting orders two streams", "[STREAM-2]") {
  with_group(2, [](const place_group& group) {
    const stream first = group.stream(0, 1);
    const stream second = group.make_stream(1);
    const std::vector<std::function<void()>> ways{
        [&] { second.wait(first.record()); }, [&] { make_stream_wait_for(second, first); },
        [&] { first.record().sync(); },       [&] { first.sync(); },
        [&] { group.sync_stream(0, 1); },     [&] { group.sync(); }};
    for (const auto& order : ways) {
      ints cell = upload(group, std::vector{0});
      slow_increment(first, cell.shard(0).data);
      order();
      slow_increment(second, cell.shard(0).data);
      group.sync();
      CHECK(cell.to_host() == std::vector{2});
    }
  });
}

TEST_CASE("a group forks from and joins into a stream", "[STREAM-3]") {
  const place_group group = make_group(2);
  ints cells = upload(group, std::vector{0, 0, 0}, backing::contiguous);
  int* const data = cells.contiguous_data();
  const stream mine = group.make_stream(0);
  const stream early = group.stream(1, 1);

  slow_increment(mine, data, 3);
  group.fork_from(mine);
  slow_increment(group.stream(0), data);
  slow_increment(early, data + 1);
  slow_increment(group.stream(1, 2), data + 2);
  group.join_into(mine);
  slow_increment(mine, data, 3);
  mine.sync();
  CHECK(cells.to_host() == std::vector{3, 3, 3});
  group.check();
}

TEST_CASE("an array forks from and joins into a stream", "[ARR-10][ARR-3]") {
  check_on_groups(
      [](const place_group& group) {
        const std::size_t n = draw(1, 200);
        ints array = ints::allocate_contiguous(group, draw_layout(group, n));
        ints before = draw_array<int>(group, n);
        ints after = draw_array<int>(group, n);
        const stream mine = group.make_stream(draw(0, group.size() - 1));

        iota(group, array, 0, blocking::no);
        copy(group, array, before, blocking::no);
        array.join_into(mine);
        slow_increment(mine, array.contiguous_data(), n);
        array.fork_from(mine);
        copy(group, array, after, blocking::no);
        PROPERTY_ASSERT(after.to_host() == model::sequence(n, 1, 1));
        PROPERTY_ASSERT(before.to_host() == model::sequence(n, 0, 1));
      },
      30);
}

template <class T>
struct use_atomics {
  T* cells;

  SHARDED_FN void operator()(std::size_t i) const {
    const auto value = static_cast<T>(i + 1);
    atomic_add(cells, value);
    atomic_min(cells + 1, value);
    atomic_max(cells + 2, value);
    // Each old value comes back exactly once, and exactly one index wins the exchange.
    atomic_add(cells + 4, atomic_exchange(cells + 3, T{1}));
    atomic_add(cells + 6, atomic_compare_exchange(cells + 5, 9, 8) == 9 ? T{1} : T{0});
  }
};

template <class T>
void check_atomics(const place_group& group) {
  auto cells = sharded_array<T>::allocate(group, {{7, 1}});
  cells.copy_from_host(std::vector<T>{0, 50, 50, 0, 0, 9, 0});
  const array_shard<T> shard = cells.shard(0);
  launch(shard.stream, "atomics", 3000, use_atomics<T>{shard.data}, updates(shard));
  launch(shard.stream, "nothing", 0, use_atomics<T>{nullptr});
  CHECK(cells.to_host() == std::vector<T>{4'501'500, 1, 3000, 1, 2999, 8, 1});
}

TEST_CASE("launch runs each index once, with atomics", "[STREAM-5]") {
  with_group(2, [](const place_group& group) {
    check_atomics<int>(group);
    check_atomics<std::uint64_t>(group);
    check_atomics<float>(group);
    check_atomics<double>(group);
  });
}

struct fill_column {
  int* first;
  int value;
  SHARDED_FN void operator()(std::size_t row) const { first[2 * row] = value; }
};

TEST_CASE("two streams may fill interleaved columns", "[STREAM-5]") {
  with_group(2, [](const place_group& group) {
    ints table = ints::allocate_contiguous(group, 6);
    for (std::size_t column = 0; column < 2; ++column) {
      int* const first = table.contiguous_data() + column;
      launch(group.stream(column), "column", 3, fill_column{first, static_cast<int>(column)},
             writes(first, strided{.count = 3, .stride = 2}));
    }
    table.sync();
    CHECK(table.to_host() == std::vector{0, 1, 0, 1, 0, 1});
  });
}

#if defined(__CUDACC__)
__global__ void existing_kernel(int* cell) {
  *cell += 10;
}
#endif

TEST_CASE("a launch with two functions runs that of its backend", "[STREAM-6]") {
  with_group(2, [](const place_group& group) {
    ints cell = upload(group, std::vector{5});
    int* const data = cell.shard(0).data;
    // clang-format off
    launch(group.stream(0), "existing kernel", [data] { *data += 1; },
           SHARDED_NVCC_ONLY([data](cudaStream_t on) { existing_kernel<<<1, 1, 0, on>>>(data); }),
           updates(std::span(data, 1)));
    // clang-format on
    CHECK(cell.to_host() == std::vector{on_gpu() ? 15 : 6});
  });
}

}  // namespace
}  // namespace sharded::test::streams_test
