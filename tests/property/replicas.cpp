#include <sharded/algorithm/fill.hpp>
#include <sharded/array/replicated_array.hpp>

#include "spec/model/elementwise.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"

namespace sharded::test {
namespace {

bool every_copy_is(const place_group& group, const replicated_array<int>& replica,
                   const std::vector<int>& expected) {
  replica.sync();
  for (std::size_t place = 0; place < group.size(); ++place) {
    const array_shard<const int> copy = replica.on(place);
    const auto view =
        sharded_array<int>::adopt(group, {{std::bit_cast<int*>(copy.data), copy.size, place}});
    if (copy.stream.place() != place || view.to_host() != expected) {
      return false;
    }
  }
  return replica.size() == expected.size();
}

TEST_CASE("only a refresh changes a replica", "[OPER-2][OPER-3]") {
  check_on_groups(
      [](const place_group& group) {
        const std::size_t size = draw(0, 50);
        sharded_array<int> source = draw_array<int>(group, size);
        iota(group, source, 1, blocking::no);
        replicated_array<int> replica(group, source, {.color = draw(0, 1)});
        iota(group, source, 7, blocking::no);
        PROPERTY_ASSERT(every_copy_is(group, replica, model::sequence(size, 1, 1)));

        const std::size_t allocations = allocation_count(group);
        replica.refresh(source);
        fill(group, source, 0, blocking::no);
        PROPERTY_ASSERT(allocation_count(group) == allocations);
        PROPERTY_ASSERT(every_copy_is(group, replica, model::sequence(size, 7, 1)));
      },
      40);
}

TEST_CASE("a refresh refuses the wrong source", "[OPER-3]") {
  with_group(2, [](const place_group& group) {
    replicated_array<int> replica(group, upload(group, std::vector{1, 2}));
    const place_group other = place_group::simulated(2);
    check_refused({"has 3", "replica 2"},
                  [&] { replica.refresh(upload(group, std::vector{3, 4, 5})); });
    check_refused({"another"}, [&] { replica.refresh(upload(other, std::vector{3, 4})); });
    CHECK(every_copy_is(group, replica, {1, 2}));
    replica.refresh(upload(group, std::vector{3, 4}));
    CHECK(every_copy_is(group, replica, {3, 4}));
  });
}

}  // namespace
}  // namespace sharded::test
