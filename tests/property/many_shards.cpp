#include <sharded/sharded.hpp>

#include "spec/model/rows.hpp"
#include "spec/model/sort.hpp"
#include "spec/model/spmv.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/matrices.hpp"
#include "tests/support/settings.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <vector>

// Past a few shards the library joins streams and gathers operands, where it otherwise goes direct.
namespace sharded::test::many_shards {
namespace {

/// On six streams a place, with some shards empty.
std::vector<shard_spec> layout_of(const place_group& group, std::size_t total, std::size_t shards) {
  std::vector<shard_spec> layout;
  for (const std::size_t size : draw_sizes(total, shards)) {
    const std::size_t i = layout.size();
    const stream on = group.stream(i % group.size(), i / group.size() % 6);
    layout.push_back({.size = size, .place = on.place(), .stream = on});
  }
  return layout;
}

template <class Value>
void check_sort(const place_group& group) {
  const std::size_t size = draw(0, 2000);
  std::vector<int> keys(size);
  std::vector<Value> values(size);
  for (std::size_t i = 0; i < size; ++i) {
    keys[i] = static_cast<int>(i * 7919 % 101) - 50;
    values[i] = {static_cast<int>(i)};
  }
  auto key_array = sharded_array<int>::allocate(group, layout_of(group, size, draw(15, 200)));
  auto value_array = sharded_array<Value>::allocate(group, layout_of(group, size, draw(1, 40)));
  key_array.copy_from_host(keys);
  value_array.copy_from_host(values);
  sort_by_key(group, key_array, value_array);
  PROPERTY_ASSERT(key_array.to_host() == model::sort(keys, model::total_less{}));
  PROPERTY_ASSERT(value_array.to_host() == model::sort_by_key(keys, values, model::total_less{}));
}

TEST_CASE("a sort in many shards is stable", "[ARR-23]") {
  check_on_groups(
      [](const place_group& group) {
        check_sort<std::array<int, 1>>(group);
        check_sort<std::array<int, 3>>(group);
      },
      10);
}

TEST_CASE("products and transposes in many shards have the bits of one", "[ARR-23]") {
  constexpr std::size_t size = 300;
  // A GPU has too few SMs for so many green contexts.
  const place_group group =
      on_gpu() ? place_group::by_places(std::vector(36, place_spec::whole_device(0)))
               : make_group(36);
  check_property(
      [&group] {
        const host_csr<double> host =
            matrix_with_rows<double>(std::vector<std::size_t>(size, 5), size, 1);
        const csr_options split{.boundaries = draw_cuts(size, group.size())};
        sharded_csr<double> matrix(group, host, split);
        sharded_csr<double> mirror = transpose(group, matrix, split);
        auto x = sharded_array<double>::allocate_contiguous(group, layout_of(group, size, 30));
        auto y = sharded_array<double>::allocate_contiguous(group, layout_of(group, size, 50));
        auto separate = upload(group, std::vector<double>(size));
        replicated_array<double> replica(group, separate);
        std::vector<double> expected = random_values<double>(size, 2);
        x.copy_from_host(expected);
        const auto there_and_back = [&] {
          refresh_transpose(group, matrix, mirror, blocking::no);
          spmv(group, matrix, x, y);
          fill(group, x.slice(7, 9), 0.0,
               blocking::no);  // One part of x, while many read all of it.
          copy(group, y, separate, blocking::no);
          replica.refresh(separate);
          spmv(group, mirror, separate, x, 0.5);
          spmv(group, mirror, replica, x, 0.5, 1);
        };
        there_and_back();
        const graph again = capture(group, there_and_back);
        again.launch();
        there_and_back();
        for (int round = 0; round < 3; ++round) {
          expected = model::spmv(model::transpose(host), model::spmv(host, expected));
        }
        PROPERTY_ASSERT(same_bits(x.to_host(), expected));
        group.check();
      },
      8);
}

}  // namespace
}  // namespace sharded::test::many_shards
