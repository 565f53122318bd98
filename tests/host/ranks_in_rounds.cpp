#include "amg/owners.hpp"
#include "comm/join_rounds.hpp"
#include "tests/support/catch.hpp"

#include <set>
#include <utility>

namespace sharded::test {
namespace {

TEST_CASE("the rounds of a reduction match, and their messages grow with the logarithm",
          "[MPI-33]") {
  for (const auto& [ranks, most_rounds] :
       {std::pair(1U, 1U), {8, 1}, {9, 2}, {64, 2}, {65, 3}, {513, 4}, {1000, 4}}) {
    CAPTURE(ranks);
    std::multiset<std::pair<std::size_t, std::size_t>> sent;
    std::multiset<std::pair<std::size_t, std::size_t>> received;
    bool is_sound = true;
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      const std::vector<detail::join_round> rounds = detail::join_rounds(rank, ranks);
      std::pair known(rank, rank + 1);
      for (const auto& [runs, own_run, sources, targets] : rounds) {
        is_sound = is_sound && std::pair(runs[own_run].first, runs[own_run].last) == known &&
                   runs.size() <= detail::join_radix && targets.size() < 2 * detail::join_radix;
        known = {runs.front().first, runs.back().last};
        for (std::size_t k = 0; k < runs.size(); ++k) {
          is_sound = is_sound && sources[k] >= runs[k].first && sources[k] < runs[k].last;
          if (k != own_run) {
            received.emplace(sources[k], rank);
          }
        }
        for (const std::size_t target : targets) {
          sent.emplace(rank, target);
        }
      }
      is_sound = is_sound && known.second - known.first == ranks && rounds.size() <= most_rounds;
    }
    CHECK(is_sound);
    CHECK(sent == received);
  }
}

TEST_CASE("processes with few rows hand them to the largest of their neighbors", "[AMG-13]") {
  using sizes = std::vector<std::size_t>;
  using detail::multigrid::gathered_sizes;
  CHECK(gathered_sizes(sizes{10, 12, 10}, 10) == sizes{10, 12, 10});
  CHECK(gathered_sizes(sizes{1, 50, 0, 6, 7, 2}, 10) == sizes{0, 51, 0, 0, 15, 0});
  CHECK(gathered_sizes(sizes{0, 3, 4, 0}, 10) == sizes{0, 0, 7, 0});
  CHECK(gathered_sizes(sizes{0, 0}, 10) == sizes{0, 0});
}

}  // namespace
}  // namespace sharded::test
