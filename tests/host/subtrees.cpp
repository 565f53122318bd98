#include <sharded/detail/kernels/tree.hpp>

#include "spec/model/reductions.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/property.hpp"

#include <numeric>

namespace sharded::test {
namespace {

using detail::subtree_cover;

/// Taking the largest subtree that fits at each step gives the fewest.
bool is_greedy(std::size_t begin, std::size_t end, unsigned top) {
  const subtree_cover cover(begin, end, top);
  std::size_t index = 0;
  std::size_t tiles = 0;
  for (std::size_t at = begin; at < end; ++index) {
    unsigned level = top;
    while (at % (std::size_t{1} << level) != 0 || end - at < std::size_t{1} << level) {
      --level;
    }
    if (index >= cover.size() || cover[index].begin != at || cover[index].level != level) {
      return false;
    }
    tiles += level == top ? 1 : 0;
    at += std::size_t{1} << level;
  }
  return cover.size() == index && cover.tiles() == tiles && cover.begin() == begin;
}

std::size_t shape_of(std::size_t left, std::size_t right) {
  return ((left ^ (left >> 31U)) * 0xD6E8FEB86659FD93U) + right;
}

std::size_t shape_over(std::size_t begin, std::size_t count) {
  std::vector<std::size_t> leaves(count);
  std::iota(leaves.begin(), leaves.end(), begin);
  return model::tree(leaves, shape_of);
}

}  // namespace

TEST_CASE("every small range is covered by the fewest subtrees", "[RED-16]") {
  std::size_t wrong = 0;
  for (std::size_t end = 0; end <= 70; ++end) {
    for (std::size_t begin = 0; begin <= end; ++begin) {
      for (unsigned top = 0; top <= 8; ++top) {
        wrong += is_greedy(begin, end, top) ? 0U : 1U;
      }
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("passes over a range far past 2^32 leave its cover", "[RED-16]") {
  check_property([] {
    const std::size_t begin = draw(0, std::size_t{1} << draw(0, 48));
    const std::size_t end = begin + draw(0, std::size_t{1} << draw(0, 48));
    const auto first = static_cast<unsigned>(draw(8, 12));
    const auto later = static_cast<unsigned>(draw(8, 12));
    const detail::pass_plan plan = detail::plan_passes(begin, end, first, later);
    PROPERTY_ASSERT(is_greedy(begin, end, plan.cover.top()));

    subtree_cover pass(begin, end, first);
    std::size_t nodes = 0;
    std::size_t partials = 0;
    for (unsigned level = first; level < plan.cover.top(); level += later) {
      nodes += pass.size() - pass.tiles();
      partials += pass.tiles();
      pass = pass.above(later);
    }
    PROPERTY_ASSERT(nodes + pass.size() == plan.cover.size() && partials == plan.partials);
  });
}

TEST_CASE("the subtrees of any split fold into the one tree", "[RED-16]") {
  check_property([] {
    const std::size_t size = draw(1, 600);
    std::vector<detail::subtree_value<std::size_t>> nodes;
    std::size_t begin = 0;
    for (const std::size_t part : draw_sizes(size, draw(1, 6))) {
      const subtree_cover cover(begin, begin + part, static_cast<unsigned>(draw(0, 10)));
      for (std::size_t i = 0; i < cover.size(); ++i) {
        nodes.push_back(
            {shape_over(cover[i].begin, std::size_t{1} << cover[i].level), cover[i].begin});
      }
      begin += part;
    }
    PROPERTY_ASSERT(detail::fold_subtrees(nodes.data(), nodes.size(), shape_of) ==
                    shape_over(0, size));
  });
}

}  // namespace sharded::test
