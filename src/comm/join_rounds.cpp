#include "comm/join_rounds.hpp"

#include <algorithm>

namespace sharded::detail {
namespace {

join_round round_within(index_range all, std::size_t rank) {
  const std::size_t count = std::min(join_radix, all.size());
  join_round round;
  for (std::size_t k = 0; k < count; ++k) {
    round.runs.push_back(
        {all.first + (all.size() * k / count), all.first + (all.size() * (k + 1) / count)});
    round.own_run = rank >= round.runs.back().first ? k : round.own_run;
  }
  const index_range own = round.runs[round.own_run];
  const std::size_t position = rank - own.first;
  for (const index_range& run : round.runs) {
    round.sources.push_back(run.first + (position % run.size()));
    for (std::size_t at = position; run.first != own.first && at < run.size(); at += own.size()) {
      round.targets.push_back(run.first + at);
    }
  }
  return round;
}

}  // namespace

std::vector<join_round> join_rounds(std::size_t rank, std::size_t ranks) {
  std::vector<join_round> rounds{round_within({0, ranks}, rank)};
  while (rounds.back().runs[rounds.back().own_run].size() > 1) {
    rounds.push_back(round_within(rounds.back().runs[rounds.back().own_run], rank));
  }
  std::ranges::reverse(rounds);
  return rounds;
}

}  // namespace sharded::detail
