#include <sharded/array/transfer.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/places/group_state.hpp>

#include <utility>

namespace sharded::detail {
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
  work.run(mode);
}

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
  source.check_group(group_access::state(group), from.label, "the array");
  source.check_owner(from.label);
  const eager_scope scope(group_access::state(group), from.label);
  raw_array result = raw_array::allocate(place_shards(layout, group, options, from.label),
                                         source.type(), source.kind(), from);
  if (result.size() != source.size()) {
    refuse(from.label, "the new sizes add up to ", result.size(), " but the array has ",
           source.size(), " elements; they must be equal");
  }
  copy_between(source, result, blocking::no, from);
  for (const extent& shard : result.extents()) {
    const std::byte* to = shard.memory.data;
    for (const region& part : source.regions(shard.begin, shard.end)) {
      group_access::state(group).engine().relocate({part.data, part.bytes}, to);
      to += part.bytes;
    }
  }
  source.move_into(std::move(result), from.label);
}

void gather_into(batch& work, const stream& on, const region& whole,
                 std::span<const region> parts) {
  std::size_t offset = 0;
  for (const region& part : parts) {
    work.copy(on, copy_kind::place_to_place, whole.part(offset, part.bytes), part);
    offset += part.bytes;
  }
}

}  // namespace sharded::detail
