#include <sharded/comm/clashes.hpp>
#include <sharded/core/checked.hpp>
#include <sharded/engine/team.hpp>
#include <sharded/places/batch.hpp>
#include <sharded/places/sequencer.hpp>

#include <set>
#include <utility>

namespace sharded::detail {

void team::check() const {
  if (members.empty()) {
    refuse(site.label, "the range of communicators is empty; give one for each local rank");
  }
  std::set<std::size_t> seen;
  call_lanes lanes;
  for (const team_member& member : members) {
    if (member.rank >= size || !seen.insert(member.rank).second) {
      refuse(site.label, "rank ", member.rank, " is repeated, or is not one of ", size,
             "; give each local communicator of one set once");
    }
    if (&stream_access::group(member.at.on) != &group()) {
      refuse(site.label, "the stream of rank ", member.rank,
             " belongs to another place_group; use streams of one group");
    }
    add_once(lanes.used, stream_access::lane(member.at.on));
  }
  const sequencer order(group(), site.label, lanes);
}

void team::check_communicator(std::size_t member, const group_state* owner) const {
  if (owner != nullptr && owner != &group()) {
    refuse(site.label, "the communicator of rank ", members[member].rank,
           " belongs to another place_group; use communicators of the streams' group");
  }
}

void team::check_length(std::string_view name, std::size_t length) const {
  if (length != members.size()) {
    refuse(site.label, "there are ", length, ' ', name, " for ", members.size(),
           " communicators; give one for each");
  }
}

region team::operand(std::size_t member, const void* first, std::size_t count,
                     std::size_t element_bytes, const region& shard) const {
  const std::size_t rank = members[member].rank;
  region memory = untracked(static_cast<const std::byte*>(first),
                            checked_bytes(site.label, count, element_bytes));
  if (shard.owner != nullptr) {
    if (&stream_access::group(shard.owner->home()) != &group()) {
      refuse(site.label, "an iterator of rank ", rank,
             " belongs to another place_group; use arrays of the streams' group");
    }
    shard.container->check_current(site.label);
    const auto offset = static_cast<std::size_t>(memory.data - shard.data);
    if (offset > shard.bytes || memory.bytes > shard.bytes - offset) {
      refuse(site.label, "rank ", rank, " needs ", count, " elements, which run past its shard of ",
             shard.bytes / element_bytes, "; bind an array with large enough shards");
    }
    check_streams(group(), site.label, {&shard, 1});
    memory.owner = shard.owner;
    memory.container = shard.container;
  }
  if (first == nullptr && count != 0) {
    refuse(site.label, "an iterator of rank ", rank, " is null, with a size of ", count,
           "; give it memory");
  }
  if (shard.owner == nullptr) {
    check_reach(members[member].at.on, memory, site);
  }
  return memory;
}

void team::check_apart(std::span<const region> inputs, std::span<const region> outputs) const {
  std::vector<rank_use> uses;
  for (std::size_t i = 0; i < members.size(); ++i) {
    uses.push_back({outputs[i], access_mode::write, members[i].rank});
    if (inputs[i].data != outputs[i].data || inputs[i].bytes != outputs[i].bytes) {
      uses.push_back({inputs[i], access_mode::read, members[i].rank});
    }
  }
  const std::optional<clash> found = find_clash(std::move(uses));
  if (found && found->writer.rank == found->other.rank) {
    refuse(site.label, "the output of rank ", found->writer.rank,
           " overlaps its input; keep them apart, or make them the very same elements");
  }
  if (found) {
    refuse(site.label, "the output of rank ", found->writer.rank, " overlaps elements of rank ",
           found->other.rank, "; give each rank its own");
  }
}

std::vector<lease> team::allocate_tables(std::size_t count, element_type type) const {
  std::vector<lease> tables;
  tables.reserve(members.size());
  for (const team_member& member : members) {
    tables.push_back(member.at.allocate(size * count, type));
  }
  return tables;
}

void team::all_gather(std::span<const lease> tables) const {
  if (gather_verb) {
    gather_verb(tables);
    return;
  }
  std::vector<message> sends;
  std::vector<message> receives;
  for (std::size_t i = 0; i < members.size(); ++i) {
    for (std::size_t peer = 0; peer < size; ++peer) {
      if (peer != members[i].rank) {
        sends.push_back({i, peer, row(tables[i], members[i].rank)});
        receives.push_back({i, peer, row(tables[i], peer)});
      }
    }
  }
  exchange(sends, receives);
}

}  // namespace sharded::detail
