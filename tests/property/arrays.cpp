#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/places/memory_resource.hpp>

#include "spec/model/elementwise.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"

#include <array>
#include <bit>
#include <limits>

namespace sharded::test {
namespace {

using ints = sharded_array<int>;
using size_list = std::vector<std::size_t>;

std::vector<int> counting(std::size_t count, int first = 0) {
  return model::sequence(count, first, 1);
}

template <class T>
size_list sizes_of(const sharded_array<T>& array) {
  return model::tabulate(array.shard_count(), [&](std::size_t i) { return array.shard(i).size; });
}

template <class T>
bool has_layout(const sharded_array<T>& array, const std::vector<shard_spec>& layout) {
  std::size_t offset = 0;
  bool same = array.shard_count() == layout.size();
  for (std::size_t i = 0; same && i < layout.size(); ++i) {
    const array_shard<const T> shard = array.shard(i);
    same = shard.size == layout[i].size && shard.place == layout[i].place &&
           shard.stream == layout[i].stream && shard.global_offset == offset;
    offset += shard.size;
  }
  return same && array.size() == offset;
}

TEST_CASE("allocate makes the shards that were asked for", "[ARR-1][ARR-9]") {
  with_group(3, [](const place_group& group) {
    CHECK(sizes_of(ints::allocate(group, 11)) == size_list{4, 4, 3});
    CHECK(sizes_of(ints::allocate(group, 0)) == size_list{0, 0, 0});
    CHECK(sizes_of(ints::allocate_contiguous(group, 2)) == size_list{1, 1, 0});
    CHECK(sizes_of(ints::allocate_contiguous(group, 0)) == size_list{0, 0, 0});
    CHECK(sizes_of(ints::allocate(group, {5, 0, 2})) == size_list{5, 0, 2});
    CHECK(ints::allocate(group, size_list{1, 2, 3}).shard(2).stream == group.stream(2));
    CHECK(ints::allocate(group, 9, {.color = 2}).shard(1).stream == group.stream(1, 2));
  });
  check_on_groups([](const place_group& group) {
    const std::vector<shard_spec> layout = draw_layout(group, draw(0, 100));
    const bool contiguous = draw(0, 1) == 1;
    const ints array =
        contiguous ? ints::allocate_contiguous(group, layout) : ints::allocate(group, layout);
    const auto like = sharded_array<double>::allocate_like(array);
    PROPERTY_ASSERT(has_layout(array, layout) && has_layout(array, array.layout()));
    PROPERTY_ASSERT(has_layout(like, layout) && like.is_contiguous() == contiguous);
  });
}

struct alignas(512) wide {
  explicit wide(int seed) : bytes{static_cast<char>(seed), 1, 2} {}
  std::array<char, 3> bytes;
  bool operator==(const wide&) const = default;
};

TEST_CASE("host copies make a round trip", "[ARR-2]") {
  check_on_groups([](const place_group& group) {
    const std::vector<int> values = counting(draw(0, 3000));
    PROPERTY_ASSERT(draw_array(group, values).to_host() == values);

    const auto odd =
        model::tabulate(draw(0, 9), [](std::size_t i) { return wide(static_cast<int>(i)); });
    const sharded_array<wide> array = draw_array(group, odd);
    std::vector<wide> back(odd.size(), wide(-1));
    array.copy_to_host(back, blocking::no);
    array.sync();
    PROPERTY_ASSERT(back == odd);
    PROPERTY_ASSERT(std::bit_cast<std::size_t>(array.shard(0).data) % alignof(wide) == 0);
  });
}

TEST_CASE("a contiguous array has exact offsets", "[ARR-3]") {
  check_on_groups(
      [](const place_group& group) {
        // Several granules, so that copies and kernels cross from one mapping into the next.
        const std::size_t size = draw(0, 1) == 0 ? draw(1, 50) : draw(1, 1'500'000);
        ints array = ints::allocate_contiguous(group, draw_layout(group, size));
        for (std::size_t i = 0; i < array.shard_count(); ++i) {
          PROPERTY_ASSERT(array.shard(i).data ==
                          array.contiguous_data() + array.shard(i).global_offset);
        }
        ints whole = ints::adopt(group, {{.data = array.contiguous_data(), .size = size}});
        iota(group, whole, 5);
        PROPERTY_ASSERT(array.to_host() == counting(size, 5) && whole.to_host() == array.to_host());
      },
      15);
  with_group(2, [](const place_group& group) {
    check_refused({"contiguous"},
                  [&] { static_cast<void>(ints::allocate(group, 4).contiguous_data()); });
  });
}

TEST_CASE("bad sizes are refused", "[ARR-4]") {
  with_group(2, [](const place_group& group) {
    const std::size_t before = bytes_in_use(group);
    const auto make = [&](const shard_layout& layout) {
      return [&group, layout] { static_cast<void>(ints::allocate(group, layout)); };
    };
    constexpr std::size_t most = std::numeric_limits<std::size_t>::max();
    CHECK_NOTHROW(make({1, 2})());
    check_refused({"3 sizes", "2 places"}, make({1, 2, 3}));
    check_refused({"no shards"}, make(std::vector<shard_spec>()));
    check_refused({"no place 2"}, make({shard_spec{.size = 1, .place = 2}}));
    check_refused({"place 0", "place 1"}, make({{1, 0, group.stream(1)}}));
    check_throws(error_code::too_large, {"allocate"}, make(most));
    check_throws(error_code::too_large, {"overflow"}, make({most / 9, most / 9}));
    check_throws(error_code::out_of_memory, {}, make({8, std::size_t{1} << 44U}));
    check_throws(error_code::out_of_memory, {}, [&] {
      static_cast<void>(ints::allocate_contiguous(group, {1U << 20U, std::size_t{1} << 40U}));
    });
    CHECK(bytes_in_use(group) == before);

    ints array = upload(group, counting(4));
    std::vector<int> host(5);
    check_refused({"copy_from_host", "4", "5"}, [&] { array.copy_from_host(host); });
    check_refused({"copy_to_host", "4", "5"}, [&] { array.copy_to_host(host); });
    check_refused({"no shard 2"}, [&] { static_cast<void>(array.shard(2)); });
    check_refused({"[3, 2)"}, [&] { static_cast<void>(array.slice(3, 2)); });
    check_refused({"[0, 5)"}, [&] { static_cast<void>(array.slice(0, 5)); });
    CHECK(array.to_host() == counting(4));
  });
}

TEST_CASE("a slice shares and outlives its array", "[ARR-5]") {
  check_on_groups([](const place_group& group) {
    std::vector<int> values = counting(draw(0, 60));
    ints array = draw_array(group, values);
    const size_list cuts = draw_cuts(values.size(), 4);
    const ints outer = array.slice(cuts[0], values.size());
    ints inner = outer.slice(cuts[1] - cuts[0], cuts[2] - cuts[0]);
    PROPERTY_ASSERT(inner.shard_count() == array.shard_count());
    PROPERTY_ASSERT(!array.is_contiguous() || inner.empty() ||
                    inner.contiguous_data() == array.contiguous_data() + cuts[1]);
    fill(group, inner, -1, blocking::no);
    std::fill(values.data() + cuts[1], values.data() + cuts[2], -1);
    PROPERTY_ASSERT(array.to_host() == values);
    array = {};
    PROPERTY_ASSERT(outer.to_host() ==
                    std::vector<int>(values.data() + cuts[0], values.data() + values.size()));
  });
}

TEST_CASE("copy_between joins any two layouts", "[ARR-6]") {
  check_on_groups([](const place_group& group) {
    ints from = draw_array<int>(group, draw(0, 3000));
    ints to = draw_array<int>(group, from.size());
    iota(group, from, 3, blocking::no);
    copy_between(from, to, blocking::no);
    fill(group, from, 0, blocking::no);
    PROPERTY_ASSERT(to.to_host() == counting(to.size(), 3));
  });
  with_group(2, [](const place_group& group) {
    ints array = upload(group, counting(6));
    ints foreign = upload(place_group::simulated(2), counting(6));
    check_refused({"6", "5"}, [&] { copy_between(array, ints::allocate(group, 5)); });
    check_refused({"overlap"}, [&] { copy_between(array.slice(0, 4), array.slice(2, 6)); });
    check_refused({"another place_group"}, [&] { copy_between(array, foreign); });
    copy_between(array, array);
    copy_between(array.slice(0, 2), array.slice(4, 6));
    CHECK(array.to_host() == std::vector{0, 1, 2, 3, 0, 1});
  });
}

TEST_CASE("repartition follows a new split", "[ARR-7]") {
  check_on_groups([](const place_group& group) {
    const std::vector<int> values = counting(draw(0, 300));
    ints array = draw_array(group, values);
    const bool contiguous = array.is_contiguous();
    const std::vector<shard_spec> layout = draw_layout(group, values.size());
    array.repartition(group, layout);
    PROPERTY_ASSERT(has_layout(array, layout) && array.is_contiguous() == contiguous);
    PROPERTY_ASSERT(array.to_host() == values);
  });
  with_group(2, [](const place_group& group) {
    ints array = upload(group, counting(6));
    ints adopted = ints::adopt(group, {{.data = array.shard(0).data, .size = 3}});
    check_refused({"7", "6"}, [&] { array.repartition(group, {3, 4}); });
    check_refused({"slice"}, [&] { array.slice(0, 4).repartition(group, 4); });
    check_refused({"adopted"}, [&] { adopted.repartition(group, 3); });
    check_refused({"another"}, [&] { array.repartition(place_group::simulated(2), 6); });
    CHECK(sizes_of(array) == size_list{3, 3});
    CHECK(array.to_host() == counting(6));
  });
}

TEST_CASE("adopt borrows the caller's memory", "[ARR-8]") {
  with_group(2, [](const place_group& group) {
    ints owner = upload(group, counting(8), backing::contiguous);
    int* const base = owner.contiguous_data();
    const auto adopt = [&](const std::vector<borrowed_shard<int>>& shards) {
      return [&group, shards] { static_cast<void>(ints::adopt(group, shards)); };
    };
    const std::size_t allocations = allocation_count(group);
    {
      ints swapped = ints::adopt(group, {{base + 5, 3, 1}, {nullptr, 0, 1}, {base, 5, 0}});
      CHECK(swapped.to_host() == std::vector{5, 6, 7, 0, 1, 2, 3, 4});
      iota(group, swapped, 10);
    }
    CHECK(allocation_count(group) == allocations);
    CHECK(owner.to_host() == std::vector{13, 14, 15, 16, 17, 10, 11, 12});
    check_refused({"shard 0", "null"}, adopt({{nullptr, 1}}));
    check_refused({"multiple of 4"},
                  adopt({{std::bit_cast<int*>(std::bit_cast<char*>(base) + 1), 1}}));
    check_refused({"shard 1 overlaps"}, adopt({{base, 4}, {base + 3, 2}}));
  });
}

TEST_CASE("arrays come and go on one stream with one final sync", "[ARR-11]") {
  with_group(2, [](const place_group& group) {
    const std::size_t before = bytes_in_use(group);
    const stream mine = group.make_stream(1);
    std::vector<std::vector<int>> results(12, std::vector<int>(200'000));
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::vector<shard_spec> layout{{150'000, 1, mine}, {50'000, 1, mine}};
      ints array =
          i % 2 == 0 ? ints::allocate(group, layout) : ints::allocate_contiguous(group, layout);
      iota(group, array, static_cast<int>(i), blocking::no);
      array.copy_to_host(results[i], blocking::no);
    }
    mine.sync();
    for (std::size_t i = 0; i < results.size(); ++i) {
      CHECK((results[i] == counting(200'000, static_cast<int>(i))));
    }
    CHECK(bytes_in_use(group) == before);
  });
}

TEST_CASE("random programs take effect in program order", "[ARR-12]") {
  check_on_groups([](const place_group& group) {
    const std::size_t size = draw(0, 3) == 0 ? draw(1, 100'000) : draw(1, 40);
    std::vector<std::vector<double>> expected(3, std::vector<double>(size, 1));
    std::vector<sharded_array<double>> arrays;
    arrays.reserve(expected.size());
    for (const std::vector<double>& values : expected) {
      arrays.push_back(draw_array(group, values));
    }
    for (std::size_t steps = draw(0, 12); steps != 0; --steps) {
      const std::size_t from = draw(0, 2);
      const std::size_t to = (from + draw(1, 2)) % 3;
      const std::size_t action = draw(0, 3);
      if (action == 0) {
        sequence(group, arrays[to], static_cast<double>(steps), 2, blocking::no);
        expected[to] = model::sequence(size, static_cast<double>(steps), 2.0);
      } else if (action == 1) {
        axpby(group, 3, arrays[from], 0.5, arrays[to], blocking::no);
        expected[to] = model::axpby(3.0, expected[from], 0.5, expected[to]);
      } else if (action == 2) {
        arrays[to] = draw_array<double>(group, size);
        copy(group, arrays[from], arrays[to], blocking::no);
        expected[to] = expected[from];
      } else {
        arrays[from].repartition(group, draw_layout(group, size));
      }
    }
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      PROPERTY_ASSERT(arrays[i].to_host() == expected[i]);
    }
  });
}

TEST_CASE("an array without storage is empty", "[ARR-13]") {
  with_group(2, [](const place_group& group) {
    std::array<ints, 2> arrays{upload(group, counting(4)), ints()};
    const ints moved = std::move(arrays[0]);
    CHECK(moved.to_host() == counting(4));
    for (ints& array : arrays) {
      CHECK((array.empty() && array.shard_count() == 0));
      check_refused({"moved from"}, [&] { array.sync(); });
      check_refused({"moved from"}, [&] { fill(group, array, 1); });
      check_refused({"moved from"}, [&] { static_cast<void>(array.to_host()); });
    }
  });
}

}  // namespace
}  // namespace sharded::test
