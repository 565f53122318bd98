#include "sparse/index_map.hpp"

#include <sharded/detail/core/checks.hpp>

#include "sparse/host_rows.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

namespace sharded::detail {
namespace {

/// The `width` indices that stand in the place of each.
std::vector<std::int64_t> expanded(std::span<const std::int64_t> blocks, std::size_t width) {
  std::vector<std::int64_t> indices;
  indices.reserve(blocks.size() * width);
  for (const std::int64_t block : blocks) {
    for (std::size_t k = 0; k < width; ++k) {
      indices.push_back(static_cast<std::int64_t>((static_cast<std::size_t>(block) * width) + k));
    }
  }
  return indices;
}

std::vector<std::int64_t> blocks_of(std::vector<std::int64_t> indices, std::size_t block) {
  for (std::int64_t& index : indices) {
    index /= static_cast<std::int64_t>(block);
  }
  make_set(indices);
  return indices;
}

}  // namespace

struct index_map::shared {
  std::shared_ptr<const distribution> owners;
  std::vector<std::int64_t> ghosts{};
  buffer<std::int64_t> on_place{};
  std::optional<gather_plan> plan{};  ///< From its own distribution. Made on first use.
};

index_map::index_map(const distribution& owners)
    : own_{0, owners.own_size()},
      shared_(std::make_shared<shared>(shared{std::make_shared<const distribution>(owners)})) {}

index_map::index_map(const setup_call& call, const distribution& owners,
                     std::vector<std::int64_t> used, std::size_t block)
    : index_map(owners) {
  const auto first = static_cast<std::int64_t>(owners.own_first());
  std::erase_if(
      used, [&](std::int64_t index) { return static_cast<std::size_t>(index - first) < size(); });
  std::vector<std::int64_t>& ghosts = shared_->ghosts;
  ghosts = expanded(blocks_of(std::move(used), block), block);
  check_fits_process(size(), " rows or columns in use", call.from.label);
  const auto below =
      static_cast<std::size_t>(std::ranges::lower_bound(ghosts, first) - ghosts.begin());
  own_ = {below, below + owners.own_size()};
  shared_->on_place = buffer<std::int64_t>(call.group->stream(0), ghosts.size(), call.from);
  shared_->on_place.upload(ghosts, call.from);
}

const distribution* index_map::owners() const noexcept {
  return shared_ ? shared_->owners.get() : nullptr;
}

std::span<const std::int64_t> index_map::ghosts() const noexcept {
  return shared_ ? shared_->ghosts : std::span<const std::int64_t>();
}

std::size_t index_map::total() const noexcept {
  return shared_ ? owners()->total() : size();
}

index_view index_map::on_host() const noexcept {
  return {.first = shared_ ? static_cast<std::int64_t>(owners()->own_first()) : 0,
          .below = own_.first,
          .own = own_.size(),
          .ghost_count = ghosts().size(),
          .ghosts = ghosts().data()};
}

index_view index_map::on_places(step& task) const {
  index_view view = on_host();
  if (view.ghost_count != 0) {
    task.reads(shared_->on_place.memory());
    view.ghosts = shared_->on_place.data();
  }
  return view;
}

std::vector<std::int32_t> index_map::local_indices(std::span<const std::int64_t> global) const {
  std::vector<std::int32_t> local(global.size());
  std::ranges::transform(global, local.begin(), [view = on_host()](std::int64_t index) {
    return static_cast<std::int32_t>(view.local(index));
  });
  return local;
}

std::vector<std::int64_t> index_map::global_indices(std::span<const std::int32_t> local) const {
  std::vector<std::int64_t> global(local.size());
  std::ranges::transform(local, global.begin(), [view = on_host()](std::int32_t index) {
    return view.global(static_cast<std::size_t>(index));
  });
  return global;
}

index_map index_map::in_blocks(const setup_call& call, std::size_t block) const {
  if (!shared_ || block == 1) {
    return shared_ ? *this : index_map(size() / block);
  }
  return {call, owners()->narrowed(block, call.from.label), blocks_of(shared_->ghosts, block)};
}

index_map index_map::widened(const setup_call& call, std::size_t width) const {
  if (!shared_ || width == 1) {
    return shared_ ? *this : index_map(size() * width);
  }
  return {call, owners()->widened(width, call.from.label), expanded(ghosts(), width)};
}

index_sources index_map::sources_in(const distribution& source) const {
  const index_view view = on_host();
  const auto first = static_cast<std::size_t>(view.first);
  const std::size_t low = std::clamp(source.own_first(), first, first + view.own);
  const std::size_t high =
      std::clamp(source.own_first() + source.own_size(), first, first + view.own);
  index_sources found{.kept_at = own_.first + (low - first)};
  if (low != high) {
    found.kept = {low - source.own_first(), high - source.own_first()};
  }
  found.listed.reserve(size() - found.kept.size());
  for (const auto& [begin, end] :
       {index_range{0, found.kept_at}, index_range{found.kept_at + found.kept.size(), size()}}) {
    for (std::size_t local = begin; local < end; ++local) {
      found.listed.push_back(view.global(local));
    }
  }
  return found;
}

raw_array index_map::spread(const raw_array& array) const {
  return shared_ ? array.slice(own_.first, own_.last).distributed(shared_->owners) : array;
}

void index_map::gather(const setup_call& call, const index_map& source, const raw_array& array,
                       const raw_array& to, std::size_t width) const {
  if (!shared_) {
    return;
  }
  std::optional<gather_plan> for_now;
  std::optional<gather_plan>& plan = *source.owners() == *owners() ? shared_->plan : for_now;
  if (!plan) {
    plan.emplace(*call.group, *source.owners(), sources_in(*source.owners()), call.from);
  }
  const raw_array own = array.slice(source.own_.first * width, source.own_.last * width);
  plan->reserve(width * array.type().size, call.from);
  plan->run(own, to, width, call.from);
}

std::size_t index_map::sum(const setup_call& call, std::size_t own) const {
  const std::vector<std::size_t> all = all_gather(call, own);
  return std::reduce(all.begin(), all.end());
}

bool operator==(const index_map& a, const index_map& b) noexcept {
  return a.size() == b.size() && std::ranges::equal(a.ghosts(), b.ghosts()) &&
         (a.shared_ && b.shared_ ? *a.owners() == *b.owners() : a.shared_ == b.shared_);
}

}  // namespace sharded::detail
