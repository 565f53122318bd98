#include <sharded/array/replicated_array.hpp>
#include <sharded/detail/array/raw_array.hpp>
#include <sharded/detail/core/checks.hpp>

#include "comm/distribution.hpp"
#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"
#include "runtime/sequencer.hpp"

#include <utility>

namespace sharded::detail {
namespace {

struct members {
  group_state* group = nullptr;
  std::vector<segment*> segments{};
  std::vector<const identity*> containers{};
  stream_list homes{};  ///< Each once.
};

members members_of(array_list arrays, std::string_view call) {
  members all;
  for (const raw_array* array : arrays) {
    all.group = array->owners() ? &array->local().group(call) : &array->group(call);
    for (const extent& shard : array->extents()) {
      all.segments.push_back(shard.memory.owner);
      all.containers.push_back(shard.memory.container);
      add_once(all.homes, shard.memory.owner->home_state());
    }
  }
  return all;
}

void name_containers(const sequencer& order, const members& all) {
  for (const identity* container : all.containers) {
    order.names(container);
  }
}

/// Orders each home stream after the other streams that have used its segment.
void gather_uses(const sequencer& order, const members& all) {
  for (segment* part : all.segments) {
    order.uses(*part, access_mode::write).order(order.on(part->home_state()), access_mode::write);
  }
}

}  // namespace

void fork_from(array_list arrays, const any_stream& source) {
  const members all = members_of(arrays, "fork_from");
  // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): no caller gives an empty list.
  const auto from = state_in(*all.group, source, "fork_from");
  const sequencer order(*all.group, "fork_from", {.used = {from}, .waiting = all.homes});
  name_containers(order, all);
  const std::uint64_t tick = order.on(from)->tick();
  for (const std::shared_ptr<stream_state>& home : all.homes) {
    order.on(home)->follow(order.on(from), tick);
  }
  gather_uses(order, all);
  for (segment* part : all.segments) {
    order.claim(*part);
  }
}

void join_into(array_list arrays, const any_stream& target) {
  const members all = members_of(arrays, "join_into");
  // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): no caller gives an empty list.
  const auto into = state_in(*all.group, target, "join_into");
  const sequencer order(*all.group, "join_into", {.used = all.homes, .waiting = {into}});
  name_containers(order, all);
  // All that is on the home streams, as the caller may have launched on them.
  for (const std::shared_ptr<stream_state>& home : all.homes) {
    order.on(into)->follow(order.on(home));
  }
  for (segment* part : all.segments) {
    order.uses(*part, access_mode::write).order(order.on(into), access_mode::write);
  }
}

void sync(array_list arrays) {
  const members all = members_of(arrays, "sync");
  const eager_scope scope(*all.group, "sync");
  gather_uses(sequencer(*all.group, "sync", {.used = all.homes}), all);
  for (const std::shared_ptr<stream_state>& home : all.homes) {
    home->synchronize();
  }
}

namespace {

void copy_with_host(const raw_array& array, const region& host, copy_kind kind, blocking mode,
                    const origin& from) {
  const eager_scope scope(array.group(from.label), from.label);
  batch work(array.group(from.label), from);
  const std::size_t width = array.type().size;
  if (host.bytes != array.size() * width) {
    refuse(from.label, "the array has ", array.size(), " elements and the host range ",
           host.bytes / width, "; they must be equal, so slice the longer");
  }
  for (const extent& shard : array.extents()) {
    const region part = host.part(shard.begin * width, shard.memory.bytes);
    if (kind == copy_kind::host_to_place) {
      work.copy(shard.home(), kind, shard.memory, part);
    } else {
      work.copy(shard.home(), kind, part, shard.memory);
    }
  }
  if (mode == blocking::no) {
    work.leave_copies_in_flight(array.type().alignment);
  }
  work.run(mode);
}

void check_only_root(int root, std::string_view call) {
  if (root != 0) {
    refuse(call, "the root is ", root, ", and this process holds the whole array; use 0");
  }
}

/// The bytes that pass between the root and each rank, as this rank sees them.
struct rooted_counts {
  rooted_counts(const raw_array& array, int named_root, std::string_view call) {
    const distribution& owners = *array.owners();
    const process_group& processes = owners.processes();
    const std::size_t root = processes.agreed_root(named_root, call);
    is_root = processes.rank() == root;
    for (std::size_t rank = 0; rank < processes.size(); ++rank) {
      of_whole.push_back(is_root ? owners.size(rank) * array.type().size : 0);
      of_own.push_back(rank == root ? array.size() * array.type().size : 0);
    }
  }

  bool is_root = false;
  std::vector<std::size_t> of_whole;
  std::vector<std::size_t> of_own;
};

}  // namespace

void copy_from_host(const raw_array& to, std::span<const std::byte> host, blocking mode,
                    const origin& from) {
  copy_with_host(to, untracked(host.data(), host.size()), copy_kind::host_to_place, mode, from);
}

void copy_to_host(const raw_array& source, std::span<std::byte> host, blocking mode,
                  const origin& from) {
  copy_with_host(source, untracked(host.data(), host.size()), copy_kind::place_to_host, mode, from);
}

void copy_between(const raw_array& source, const raw_array& to, blocking mode, const origin& from) {
  const eager_scope scope(source.group(from.label), from.label, "use `copy` with blocking::no");
  batch work(source.group(from.label), from);
  to.check_group(source.group(from.label), from.label, "the destination");
  if (source.size() != to.size()) {
    refuse(from.label, "the source has ", source.size(), " elements and the destination ",
           to.size(), "; they must be equal, so slice the longer");
  }
  const std::vector<region> all = source.regions(0, source.size());
  for (const extent& shard : to.extents()) {
    const std::vector<region> parts = source.regions(shard.begin, shard.end);
    if (parts.empty() || (adjoining(parts) && parts.front().data == shard.memory.data)) {
      continue;
    }
    if (overlap(all, std::span(&shard.memory, 1))) {
      refuse(from.label, "the source and the destination overlap; copy through a third array");
    }
    gather_into(work, shard.home(), shard.memory, parts);
  }
  work.run(mode);
}

void repartition(raw_array& source, const place_group& group, const shard_layout& layout,
                 const array_options& options, const origin& from) {
  source.check_group(internals::state(group), from.label, "the array");
  source.check_owner(from.label);
  const eager_scope scope(internals::state(group), from.label);
  raw_array result = raw_array::allocate(place_shards(layout, group, options, from.label),
                                         source.type(), source.kind(), from);
  if (result.size() != source.size()) {
    refuse(from.label, "the new sizes add up to ", result.size(), " but the array has ",
           source.size(), " elements; they must be equal");
  }
  copy_between(source, result, blocking::no, from);
  if (checking_backend* const checker = internals::state(group).backend().checker()) {
    for (const extent& shard : result.extents()) {
      const std::byte* to = shard.memory.data;
      for (const region& part : source.regions(shard.begin, shard.end)) {
        checker->relocate({part.data, part.bytes}, to);
        to += part.bytes;
      }
    }
  }
  source.move_into(std::move(result), from.label);
}

raw_array allocate_distributed(const place_group& group, const process_link& link,
                               const shard_layout& layout, const array_options& options,
                               element_type type, const origin& from) {
  const eager_scope scope(internals::state(group), from.label);
  raw_array own;
  link.processes->together([&] {
    own = raw_array::allocate(place_shards(layout, group, options, from.label), type,
                              backing::contiguous, from);
  });
  return own.distributed(
      std::make_shared<const distribution>(distribution::gather(link, own.size(), from.label)));
}

void scatter_from_host(const raw_array& to, std::span<const std::byte> whole, int root,
                       const origin& from) {
  if (!to.owners()) {
    check_only_root(root, from.label);
    copy_from_host(to, whole, blocking::yes, from);
    return;
  }
  const eager_scope scope(to.local().group(from.label), from.label);
  const process_group& processes = to.owners()->processes();
  const rooted_counts counts(to, root, from.label);
  std::vector<std::byte> own;
  processes.together([&] {
    if (const std::size_t given = whole.size() / to.type().size;
        counts.is_root && given != to.global_size()) {
      refuse(from.label, "the vector has ", to.global_size(), " elements and the host range ",
             given, "; they must be equal");
    }
    own.resize(to.size() * to.type().size);
  });
  processes.exchange_parts(whole, counts.of_whole, std::span(own), counts.of_own, from.label);
  processes.together([&] { copy_from_host(to.local(), own, blocking::yes, from); });
}

void gather_to_host(const raw_array& source,
                    const std::function<std::span<std::byte>()>& allocate_whole, int root,
                    const origin& from) {
  if (!source.owners()) {
    check_only_root(root, from.label);
    copy_to_host(source, allocate_whole(), blocking::yes, from);
    return;
  }
  const eager_scope scope(source.local().group(from.label), from.label);
  const process_group& processes = source.owners()->processes();
  const rooted_counts counts(source, root, from.label);
  std::vector<std::byte> own;
  std::span<std::byte> whole;
  processes.together([&] {
    own.resize(source.size() * source.type().size);
    copy_to_host(source.local(), own, blocking::yes, from);
    whole = counts.is_root ? allocate_whole() : whole;
  });
  processes.exchange_parts(own, counts.of_own, whole, counts.of_whole, from.label);
}

void gather_into(batch& work, const stream& on, const region& whole,
                 std::span<const region> parts) {
  std::size_t offset = 0;
  for (const region& part : parts) {
    work.copy(on, copy_kind::place_to_place, whole.part(offset, part.bytes), part);
    offset += part.bytes;
  }
}

raw_replica::raw_replica(const place_group& group, std::size_t size, element_type type,
                         const array_options& options, const origin& from)
    : copies_(raw_array::allocate(
          place_shards(shard_layout(std::vector(group.size(), size)), group, options, from.label),
          type, backing::separate, from)) {
  if (checking_backend* const checker = internals::state(group).backend().checker()) {
    watch_ = checker->watch(internals::state(copies_.at(0).home())->handle());
  }
}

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
  // Many parts are gathered once, and the other places copy that.
  const std::span first(&copies_.at(0).memory, 1);
  const bool is_relayed = parts.size() > max_direct_waits;
  for (const extent& copy : copies_.extents()) {
    const bool is_first = &copy.memory == first.data();
    gather_into(work, copy.home(), copy.memory, is_relayed && !is_first ? first : std::span(parts));
    if (is_relayed && is_first) {
      work.run(blocking::no);
    }
  }
  work.run(blocking::no);
  if (!watch_) {
    return;
  }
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
