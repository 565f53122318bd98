#include "amg/index_split.hpp"

#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/scan.hpp>
#include <sharded/detail/core/checks.hpp>

#include "sparse/building.hpp"

#include <algorithm>

namespace sharded::detail::multigrid {

index_split index_split::in_blocks(std::size_t block) const {
  index_split blocks = *this;
  for (std::size_t first = 0; placed_shard& shard : blocks.shards_) {
    const std::size_t last = first + shard.size;
    shard.size = ceil_div(last, block) - ceil_div(first, block);
    first = last;
  }
  return blocks;
}

index_split index_split::resized(std::size_t count, std::size_t places) const {
  index_split other = *this;
  for (std::size_t k = 0; k < shards_.size(); ++k) {
    other.shards_[k].size = k < places ? (count * (k + 1) / places) - (count * k / places) : 0;
  }
  return other;
}

std::size_t index_split::size() const noexcept {
  std::size_t all = 0;
  for (const placed_shard& shard : shards_) {
    all += shard.size;
  }
  return all;
}

std::vector<std::size_t> index_split::boundaries(std::size_t width) const {
  std::vector<std::size_t> cuts;
  for (std::size_t end = 0; const placed_shard& shard : shards().first(shards_.size() - 1)) {
    end += shard.size * width;
    cuts.push_back(end);
  }
  return cuts;
}

raw_array index_split::allocate_raw(element_type type, std::size_t width,
                                    const origin& from) const {
  std::vector<placed_shard> used;
  for (const placed_shard& shard : shards_) {
    if (shard.size != 0) {
      used.push_back({.size = shard.size * width, .home = shard.home});
    }
  }
  // Mapping a range takes far longer than allocating from the pool.
  return raw_array::allocate(used.empty() ? shards().first(1) : std::span(std::as_const(used)),
                             type, used.size() > 1 ? backing::contiguous : backing::separate, from);
}

csr_pattern pattern_from_counts(
    const setup_call& call, const index_split& rows, std::size_t cols, std::size_t color,
    const std::function<void(const sharded_array<std::int64_t>&)>& count) {
  const csr_options options{.boundaries = rows.boundaries(), .color = color};
  sharded_array<std::int64_t> offsets = allocate_offsets(call.group, rows.size(), options);
  fill(call.group, offsets.slice(rows.size(), offsets.size()), 0, blocking::no);
  count(offsets.slice(0, rows.size()));
  exclusive_sum(call.group, offsets, 0, blocking::no);
  return make_csr_state_on_places(*call.group, cols, offsets, element_type::of<std::byte>(),
                                  options, call.from)
      ->indices();
}

}  // namespace sharded::detail::multigrid
