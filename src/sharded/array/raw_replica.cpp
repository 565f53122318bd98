#include <sharded/array/raw_replica.hpp>
#include <sharded/array/transfer.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/places/group_state.hpp>

#include <utility>

namespace sharded::detail {

raw_replica::raw_replica(const place_group& group, std::size_t size, element_type type,
                         const array_options& options, const origin& from)
    : copies_(raw_array::allocate(
          place_shards(shard_layout(std::vector(group.size(), size)), group, options, from.label),
          type, backing::separate, from)),
      watch_(group_access::state(group).engine().watch(
          stream_access::lane(copies_.at(0).home())->handle())) {}

raw_replica::raw_replica(raw_replica&& other) noexcept = default;
raw_replica::~raw_replica() = default;

raw_replica& raw_replica::operator=(raw_replica&& other) noexcept {
  // The watch goes first, since the copies may be all that keeps its backend alive.
  watch_ = std::move(other.watch_);
  copies_.assign(std::move(other.copies_));
  return *this;
}

std::size_t raw_replica::size() const noexcept {
  return copies_.extents().empty() ? 0 : copies_.extents().front().size();
}

void raw_replica::refresh(const raw_array& source, const origin& from) {
  group_state& group = copies_.group(from.label);
  source.check_group(group, from.label, "the source");
  if (source.size() != size()) {
    refuse(from.label, "the source has ", source.size(), " elements and the replica ", size(),
           "; they must be equal");
  }
  const std::vector<region> parts = source.regions(0, size());
  const auto lock =
      group.lock();  // The copies and their watch are in the same capture, or in none.
  batch work(group, from);
  for (const extent& copy : copies_.extents()) {
    gather_into(work, copy.home(), copy.memory, parts);
  }
  work.run(blocking::no);

  std::vector<std::span<const std::byte>> original;
  original.reserve(parts.size());
  for (const region& part : parts) {
    original.emplace_back(part.data, part.bytes);
  }
  watch_->copied(
      original, [of = source.watch()] { return of.assigned() == ending::replaced; }, from);
}

void raw_replica::check_fresh(const origin& use) const {
  if (watch_) {
    const auto lock = copies_.group(use.label).lock();
    watch_->check(use);
  }
}

}  // namespace sharded::detail
