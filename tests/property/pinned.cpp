#include <sharded/algorithm.hpp>
#include <sharded/array.hpp>
#include <sharded/places.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"

#include <algorithm>
#include <limits>
#include <vector>

namespace sharded::test::pinned {
namespace {

TEST_CASE("data passes through pinned arrays and their slices", "[ARR-21]") {
  check_on_groups(
      [](const place_group& group) {
        const std::size_t size = draw(0, 3000);
        const std::size_t cut = draw(0, size);
        const std::vector<double> values = random_values<double>(size, 1);
        auto in = pinned_array<double>::allocate(group, size);
        auto out = pinned_array<double>::allocate(group, size);
        auto data = draw_array<double>(group, size);
        std::ranges::copy(values, in.write().begin());
        data.copy_from_host(in, blocking::no);
        data.slice(0, cut).copy_to_host(out.slice(0, cut), blocking::no);
        data.slice(cut, size).copy_to_host(out.slice(cut, size), blocking::no);
        data.sync();
        CHECK(std::ranges::equal(out.read(), values));
      },
      20);
}

TEST_CASE("a kernel can use a pinned array", "[ARR-21]") {
  with_group(2, [](const place_group& group) {
    auto host = pinned_array<int>::allocate(group, 6);
    auto mapped = sharded_array<int>::adopt(group, {{.data = host.data(), .size = 6, .place = 1}});
    iota(group, mapped, 10);
    host[0] = host[5];
    host[1] = 0;
    CHECK(sum(group, mapped) == 15 + 0 + 12 + 13 + 14 + 15);
  });
}

TEST_CASE("a pinned array refuses what is outside it", "[ARR-21]") {
  with_group(1, [](const place_group& group) {
    auto host = pinned_array<int>::allocate(group, 6);
    check_refused({"index is 6", "6 elements"}, [&] { host[6] = 1; });
    check_refused({"2.5"}, [&] { host[0] = 2.5; });
    check_refused({"[2, 7)"}, [&] { static_cast<void>(host.slice(2, 7)); });
    check_refused({"5 elements", "host range 6"},
                  [&] { sharded_array<int>::allocate(group, 5).copy_from_host(host); });
    check_throws(error_code::too_large, {"pinned_array::allocate"}, [&] {
      static_cast<void>(
          pinned_array<int>::allocate(group, std::numeric_limits<std::size_t>::max() / 2));
    });
    const pinned_array<int> taken = std::move(host);
    CHECK(taken.size() == 6);
    CHECK(host.read().empty());  // NOLINT(*-use-after-move, *.Move, *-invalid-access-moved)
  });
}

TEST_CASE("a pinned array may end with a copy in flight, in a capture, or after its group",
          "[ARR-22]") {
  pinned_array<int> survivor;
  {
    const place_group group = make_group(2);
    auto data = sharded_array<int>::allocate(group, 1 << 20);
    auto host = pinned_array<int>::allocate(group, data.size());
    std::ranges::fill(host.write(), 1);
    data.copy_from_host(host, blocking::no);
    host = pinned_array<int>::allocate(group, 1);
    const graph doubling = capture(group, [&] {
      host = {};
      fill(group, data.slice(0, 1), 2, blocking::no);
    });
    doubling.launch();
    CHECK(sum(group, data) == (1 << 20) + 1);
    survivor = pinned_array<int>::allocate(group, 9).slice(7, 9);
    data.slice(0, 2).copy_to_host(survivor);
    group.check();
  }
  CHECK(std::ranges::equal(survivor.read(), std::vector{2, 1}));
}

}  // namespace
}  // namespace sharded::test::pinned
