#include <sharded/array/layout.hpp>
#include <sharded/detail/array/raw_array.hpp>
#include <sharded/detail/core/checks.hpp>

#include "array/storage.hpp"
#include "comm/distribution.hpp"
#include "core/split.hpp"
#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"
#include "runtime/sequencer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>

namespace sharded {
namespace {

std::vector<shard_spec> one_a_place(const std::vector<std::size_t>& sizes, std::size_t places,
                                    std::string_view call) {
  if (sizes.size() != places) {
    detail::refuse(call, "there are ", sizes.size(), " sizes for ", places,
                   " places; give one size per place, or one shard_spec per shard");
  }
  std::vector<shard_spec> specs;
  specs.reserve(places);
  for (const std::size_t size : sizes) {
    specs.push_back({.size = size, .place = specs.size()});
  }
  return specs;
}

}  // namespace

std::vector<shard_spec> detail::specs_of(const std::vector<placed_shard>& shards) {
  std::vector<shard_spec> specs;
  specs.reserve(shards.size());
  for (const placed_shard& shard : shards) {
    specs.push_back({.size = shard.size, .place = shard.home.place(), .stream = shard.home});
  }
  return specs;
}

std::vector<detail::placed_shard> detail::place_shards(const shard_layout& layout,
                                                       const place_group& group,
                                                       const array_options& options,
                                                       std::string_view call) {
  std::vector<shard_spec> specs;
  if (const auto* total = std::get_if<std::size_t>(&layout.value_)) {
    specs = one_a_place(even_sizes(*total, group.size()), group.size(), call);
  } else if (const auto* sizes = std::get_if<std::vector<std::size_t>>(&layout.value_)) {
    specs = one_a_place(*sizes, group.size(), call);
  } else {
    specs = std::get<std::vector<shard_spec>>(layout.value_);
  }
  if (specs.empty()) {
    refuse(call, "there are no shards; give at least one, which may be empty");
  }

  group_state& state = internals::state(group);
  std::vector<placed_shard> shards;
  shards.reserve(specs.size());
  for (const shard_spec& spec : specs) {
    state.check_place(call, spec.place);
    const stream home = spec.stream ? *spec.stream : group.stream(spec.place, options.color);
    if (state_in(state, home, call)->place() != spec.place) {
      refuse(call, "shard ", shards.size(), " is on place ", spec.place,
             " but its stream is of place ", home.place(), "; they must agree");
    }
    shards.push_back({.size = spec.size, .home = home});
  }
  return shards;
}

}  // namespace sharded

namespace sharded::detail {
namespace {

/// What `cudaMalloc` gives, and so what kernels and libraries have come to expect.
constexpr std::size_t least_alignment = 256;

std::vector<std::size_t> byte_sizes(std::span<const placed_shard> shards, element_type type,
                                    std::string_view call) {
  std::vector<std::size_t> bytes;
  bytes.reserve(shards.size());
  for (const placed_shard& shard : shards) {
    bytes.push_back(checked_bytes(call, shard.size, type.size));
  }
  static_cast<void>(checked_total(call, bytes));
  return bytes;
}

}  // namespace

raw_array::raw_array(std::shared_ptr<storage> memory, element_type type)
    : storage_(std::move(memory)), type_(type) {
  extents_.reserve(storage_->regions().size());
  for (const region& part : storage_->regions()) {
    extents_.push_back({.memory = part, .begin = size(), .end = size() + (part.bytes / type.size)});
  }
  become(std::make_shared<identity>(storage_->adopted() ? identity::role::view
                                                        : identity::role::owner));
}

void raw_array::become(std::shared_ptr<identity> who) noexcept {
  identity_ = std::move(who);
  for (extent& shard : extents_) {
    shard.memory.container = identity_.get();
  }
}

raw_array raw_array::allocate(std::span<const placed_shard> shards, element_type type, backing kind,
                              const origin& from) {
  const std::vector<std::size_t> bytes = byte_sizes(shards, type, from.label);
  group_state& group = internals::group(shards.front().home);
  call_streams homes{.can_capture = capturable::no};
  for (const placed_shard& shard : shards) {
    add_once(homes.used, internals::state(shard.home));
  }
  std::optional<eager_scope> scope;
  if (homes.used.front()->owner() != stream_state::ownership::aside) {
    scope.emplace(group, from.label);
    const sequencer order(group, from.label, homes);
  }
  std::shared_ptr<storage> memory = storage::make(shards, from);
  if (kind == backing::contiguous) {
    memory->map(bytes);
  } else {
    memory->allocate(bytes, std::max(type.alignment, least_alignment));
  }
  return {std::move(memory), type};
}

raw_array raw_array::adopt(std::span<const placed_shard> shards, std::span<void* const> memory,
                           element_type type, const origin& from) {
  const std::vector<std::size_t> bytes = byte_sizes(shards, type, from.label);
  std::vector<region> parts;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const region part{.data = static_cast<std::byte*>(memory[i]), .bytes = bytes[i]};
    if (part.bytes != 0 &&
        (part.data == nullptr || std::bit_cast<std::uintptr_t>(part.data) % type.alignment != 0)) {
      refuse(from.label, "shard ", i, " has the address ", memory[i],
             "; it must not be null, and must be a multiple of ", type.alignment);
    }
    if (overlap(parts, std::span(&part, 1))) {
      refuse(from.label, "shard ", i, " overlaps an earlier one; each needs memory of its own");
    }
    parts.push_back(part);
  }
  std::shared_ptr<storage> borrowed = storage::make(shards, from);
  borrowed->adopt(parts);
  return {std::move(borrowed), type};
}

raw_array raw_array::allocate_like(element_type type, const origin& from) const {
  static_cast<void>(local().group(from.label));
  return allocate(layout(), type, kind(), from).distributed(owners_);
}

raw_array raw_array::distributed(std::shared_ptr<const distribution> owners) const {
  raw_array same = *this;
  same.owners_ = std::move(owners);
  return same;
}

std::size_t raw_array::global_size() const noexcept {
  return owners_ ? owners_->total() : size();
}

std::size_t raw_array::global_offset() const noexcept {
  return owners_ ? owners_->own_first() : 0;
}

storage& raw_array::memory(std::string_view call) const {
  if (!storage_) {
    refuse(call, "the container was moved from or never allocated; assign one to it first");
  }
  if (owners_) {
    refuse(call,
           "the array is spread over processes, and this call works within one process; give it "
           "the array's local()");
  }
  check_current(call);
  return *storage_;
}

void raw_array::check_current(std::string_view call) const {
  if (identity_) {
    identity_->check_current(call);
  }
}

const extent& raw_array::at(std::size_t shard) const {
  if (shard >= extents_.size()) {
    refuse("shard", "there is no shard ", shard, "; there are ", extents_.size(),
           ", numbered from 0");
  }
  return extents_[shard];
}

std::vector<placed_shard> raw_array::layout() const {
  std::vector<placed_shard> shards;
  shards.reserve(extents_.size());
  for (const extent& shard : extents_) {
    shards.push_back({.size = shard.size(), .home = shard.home()});
  }
  return shards;
}

backing raw_array::kind() const noexcept {
  return storage_ && storage_->contiguous() ? backing::contiguous : backing::separate;
}

std::byte* raw_array::contiguous_data(std::string_view call) const {
  if (!memory(call).contiguous()) {
    refuse(call, "the shards are separate allocations; make the container with contiguous backing");
  }
  const auto first =
      std::ranges::find_if(extents_, [](const extent& shard) { return shard.size() != 0; });
  return first == extents_.end() ? nullptr : first->memory.data;
}

group_state& raw_array::group(std::string_view call) const {
  return memory(call).group();
}

void raw_array::check_group(const group_state& expected, std::string_view call,
                            std::string_view name) const {
  if (&group(call) != &expected) {
    refuse(call, name, " belongs to another place_group; copy it over through the host");
  }
}

extent raw_array::clip(const extent& shard, std::size_t begin, std::size_t end) const noexcept {
  const std::size_t first = std::clamp(shard.begin, begin, end);
  const std::size_t last = std::clamp(shard.end, begin, end);
  const std::size_t skipped = std::clamp(first, shard.begin, shard.end) - shard.begin;
  return {.memory = shard.memory.part(skipped * type_.size, (last - first) * type_.size),
          .begin = first - begin,
          .end = last - begin};
}

std::vector<region> raw_array::regions(std::size_t begin, std::size_t end) const {
  std::vector<region> parts;
  for (auto shard = std::ranges::upper_bound(extents_, begin, {}, &extent::end);
       shard != extents_.end() && shard->begin < end; ++shard) {
    if (const extent part = clip(*shard, begin, end); part.size() != 0) {
      parts.push_back(part.memory);
    }
  }
  return parts;
}

raw_array raw_array::slice(std::size_t begin, std::size_t end) const {
  static_cast<void>(memory("slice"));
  if (begin > end || end > size()) {
    refuse("slice", "[", begin, ", ", end, ") is not a range within ", size(), " elements");
  }
  raw_array part = *this;
  part.sliced_ = true;
  part.become(std::make_shared<identity>(identity::role::view, identity_.get()));
  for (extent& shard : part.extents_) {
    shard = clip(shard, begin, end);
  }
  return part;
}

raw_array raw_array::in_rows(std::size_t width, std::string_view call) const {
  if (width == 0 || global_size() % width != 0) {
    refuse(call, "an array of ", global_size(), " elements does not hold rows of ", width,
           " elements; give the number of its columns as the width");
  }
  raw_array rows = *this;
  rows.type_.size = checked_bytes(call, width, type_.size);
  together(owners_.get(), [&] {
    for (extent& shard : rows.extents_) {
      if (shard.size() % width != 0) {
        refuse(call, "a shard of ", shard.size(), " elements does not hold whole rows of ", width,
               " elements; make the array with make_row_partitioned, or make each shard's size a "
               "multiple of the width");
      }
      shard.begin /= width;
      shard.end /= width;
    }
  });
  if (owners_) {
    rows.owners_ = std::make_shared<const distribution>(owners_->narrowed(width, call));
  }
  return rows;
}

void raw_array::check_owner(std::string_view call) const {
  if (memory(call).adopted() || sliced_) {
    refuse(call, sliced_ ? "a slice" : "an adopted array",
           " does not own its memory; allocate an array and use copy_between");
  }
}

void raw_array::check_shrinkable(std::string_view call) const {
  if (memory(call).contiguous() || sliced_) {
    refuse(call, "the shards of ", sliced_ ? "a slice" : "a contiguous array",
           " cannot change size; copy it into an array from allocate first");
  }
}

void raw_array::invalidate_graphs(std::string_view call) const noexcept {
  if (storage_) {
    storage_->invalidate(call);
  }
}

void raw_array::invalidate_layout(std::string_view call) noexcept {
  invalidate_graphs(call);
  if (identity_) {
    identity_->reshape(call);
  }
}

void raw_array::shrink(std::span<const std::size_t> sizes) noexcept {
  std::size_t begin = 0;
  for (std::size_t i = 0; i < extents_.size(); ++i) {
    region kept = extents_[i].memory.part(0, sizes[i] * type_.size);
    if (storage_->contiguous()) {
      kept.data = extents_.front().memory.data + (begin * type_.size);
    }
    extents_[i] = {.memory = kept, .begin = begin, .end = begin + sizes[i]};
    begin += sizes[i];
  }
}

void raw_array::move_into(raw_array moved, std::string_view call) noexcept {
  invalidate_layout(call);
  moved.become(identity_);
  *this = std::move(moved);
}

void raw_array::assign(raw_array&& other) noexcept {
  if (this != &other) {
    end(other.storage_ ? ending::replaced : ending::emptied);
    *this = std::move(other);
  }
}

void raw_array::end(ending how) const noexcept {
  if (identity_) {
    identity_->end(how);
  }
}

bool adjoining(std::span<const region> parts) noexcept {
  return std::ranges::adjacent_find(parts, [](const region& a, const region& b) {
           return a.data + a.bytes != b.data;
         }) == parts.end();
}

bool overlap(std::span<const region> a, std::span<const region> b) {
  constexpr std::size_t few = 16;
  if (std::min(a.size(), b.size()) <= few) {
    return std::ranges::find_first_of(
               a, b, [](const region& x, const region& y) { return overlap(x, y); }) != a.end();
  }
  // In the order of their starts, a region overlaps if it starts before the other list has ended.
  std::vector<std::tuple<std::uintptr_t, std::size_t, std::size_t>> all;
  for (std::size_t list = 0; const std::span<const region> parts : {a, b}) {
    for (const region& part : parts) {
      all.emplace_back(std::bit_cast<std::uintptr_t>(part.data), part.bytes, list);
    }
    ++list;
  }
  std::ranges::sort(all);
  std::array<std::uintptr_t, 2> ends{};
  for (const auto& [first, bytes, list] : all) {
    if (bytes != 0 && first < ends[1 - list]) {
      return true;
    }
    ends[list] = std::max(ends[list], first + bytes);
  }
  return false;
}

}  // namespace sharded::detail
