#pragma once

#include "tests/support/catch.hpp"
#include "tests/support/groups.hpp"
#include "tests/support/verb_checks.hpp"

#include <functional>
#include <vector>

namespace sharded::test {

/// Three ranks that each hold 1 to 6 times ten to the power of the rank.
struct three_ranks {
  explicit three_ranks(const place_group& of) : group(&of) {}

  [[nodiscard]] int* at(std::size_t rank) { return data.shard(rank).data; }
  [[nodiscard]] stream on(std::size_t rank) const { return group->stream(rank); }
  void sum(communicator_guard& guard, std::size_t rank, std::size_t count = 1) {
    comm[rank].all_reduce(guard, at(rank), at(rank), count, std::plus<>(), on(rank));
  }
  /// Checks that nothing has been written, and that a collective works.
  void check_usable() {
    CHECK(data.to_host() == values);
    CHECK(verbs_match(local_ranks<places_communicator>{group, comm, ranks_of(*group).environments},
                      {verb::all_reduce, verb::message}, 1));
  }

  const place_group* group;
  std::vector<places_communicator> comm = make_communicators(*group);
  std::vector<int> values{1, 2, 3, 4, 5, 6, 10, 20, 30, 40, 50, 60, 100, 200, 300, 400, 500, 600};
  sharded_array<int> data = upload(*group, values);
};

inline void with_three_ranks(const std::function<void(three_ranks&)>& body) {
  with_group(3, [&body](const place_group& group) {
    three_ranks ranks(group);
    body(ranks);
  });
}

}  // namespace sharded::test
