#include "tests/support/catch.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/verb_checks.hpp"

#include <functional>

namespace sharded::test {
namespace {

struct greater_of_two {
  SHARDED_FN int operator()(int a, int b) const { return a < b ? b : a; }
};

}  // namespace

TEST_CASE("A fold keeps the order of an operator that does not commute", "[COMM-7][COMM-11]") {
  with_group(3, [](const place_group& group) {
    const auto ranks = ranks_of(group);
    const model::per_rank<affine_map> maps{{{3, 5}, {1, 1}}, {{7, 9}, {2, 0}}, {{2, 4}, {5, 3}}};
    sharded_array<affine_map> data = ranks.upload(maps);
    fold_shards(ranks.communicators, data, compose_maps());
    CHECK(data.to_host() ==
          ranks.own(model::per_rank<affine_map>(3, model::fold_ranks(maps, compose_maps()))));
  });
}

TEST_CASE("Folds that disagree in their operator are refused and not kept", "[COMM-9]") {
  with_group(2, [](const place_group& group) {
    const auto comms = make_communicators(group);
    sharded_array<int> data = upload(group, std::vector{3, 5});
    int* const first = data.shard(0).data;
    int* const second = data.shard(1).data;
    auto guard = comms[0].group_guard();
    comms[0].all_reduce(guard, first, first, 1, greater_of_two(), group.stream(0));
    check_refused({"rank 1 and rank 0", "type or operator"}, [&] {
      comms[1].all_reduce(guard, second, second, 1, std::plus<>(), group.stream(1));
    });
    comms[1].all_reduce(guard, second, second, 1, greater_of_two(), group.stream(1));
    guard.close();
    CHECK(data.to_host() == std::vector{5, 5});
  });
}

}  // namespace sharded::test
