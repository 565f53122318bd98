#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/shared_address_sort.hpp>
#include <sharded/algorithm/sort.hpp>
#include <sharded/array/buffer.hpp>
#include <sharded/comm/make_communicators.hpp>
#include <sharded/engine/sort.hpp>
#include <sharded/places/eager_scope.hpp>

#include <vector>

namespace sharded::detail {
namespace {

std::vector<piece> cut_pairs(const place_group& group, const raw_array& first,
                             const raw_array* second, std::string_view call) {
  std::vector<raw_operand> operands{{.array = &first, .mode = access_mode::update}};
  if (second != nullptr) {
    operands.push_back({.array = second, .mode = access_mode::update});
  }
  return cut_into_pieces(group, operands, call);
}

/// Gives the pieces, of which there are some, to the chosen engine.
void sort_pieces(const place_group& group, std::span<const piece> pieces,
                 const sort_operands& operands, const sort_kernels& kernels, const origin& from) {
  std::vector<std::size_t> places;
  std::vector<key_run> elements;
  for (const piece& range : pieces) {
    places.push_back(range.on.place());
    elements.push_back(elements_of(range));
  }
  const run_sorter sorter(group_access::state(group), from, operands.keys->type(),
                          elements[0].payload.memory.bytes / elements[0].size, kernels);
  const sort_engine engine = operands.options.engine;
  if (engine == sort_engine::shared_address ||
      (engine == sort_engine::automatic && on_one_device(group, places))) {
    shared_address_sort(group, pieces, sorter, from);
    return;
  }
  std::vector<place_environment> environments;
  environments.reserve(pieces.size());
  for (const piece& range : pieces) {
    environments.emplace_back(group, range.on);
  }
  // A sort only copies between ranks, so unlike those of a fold they may be on several devices.
  const auto communicators = connect<basic_places_communicator>(group, places);
  sample_sort(make_team(communicators, environments, from), elements, sorter);
}

/// Sorts the keys with their positions, and then fetches each value from a copy of the values.
void sort_by_positions(located<place_group> group, const sort_operands& operands,
                       const sort_kernels& kernels, const origin& from) {
  const raw_array& keys = *operands.keys;
  const raw_array& values = *operands.values;
  const raw_array positions = raw_array::allocate(keys.layout(), element_type::of<std::uint64_t>(),
                                                  backing::separate, from);
  sequence_numbers<std::uint64_t>(group, from.label, positions, 0, 1, blocking::no);
  const raw_array old =
      raw_array::allocate(values.layout(), values.type(), backing::separate, from);
  copy_between(values, old, blocking::no, from);
  std::vector<run_entry> entries;
  for (const extent& shard : old.extents()) {
    entries.push_back({.data = shard.memory.data, .begin = shard.begin, .size = shard.size()});
  }
  const buffer<run_entry> table(old.at(0).home(), entries.size(), from);
  table.upload(entries, from);

  batch gather(group_access::state(*group), from);
  for (const piece& range : cut_pairs(*group, values, &positions, from.label)) {
    gather
        .add(range.on, make_gather_entries(range.parts[0].data, range.parts[1].as<std::uint64_t>(),
                                           range.size, {table.data(), table.size()}, values.type()))
        .reads(range.parts[1])
        .reads(table.memory())
        .uses(old.regions(0, old.size()), access_mode::read)
        .writes(range.parts[0])
        .costs({.bytes = (2 * range.parts[0].bytes) + range.parts[1].bytes});
  }
  sort_pieces(*group, cut_pairs(*group, keys, &positions, from.label), operands, kernels, from);
  gather.run(blocking::yes);
}

}  // namespace

void sort_elements(located<place_group> group, const sort_operands& operands,
                   const sort_kernels& kernels) {
  const auto& [keys, values, options] = operands;
  const origin from{.label = values != nullptr ? "sort_by_key" : "sort", .where = group.where()};
  if (options.engine > sort_engine::distributed) {
    refuse(from.label, "there is no engine ", static_cast<int>(options.engine),
           "; use a value of sort_engine");
  }
  const std::vector<piece> pieces = cut_pairs(*group, *keys, values, from.label);
  const eager_scope scope(group_access::state(*group), from.label);
  if (pieces.empty()) {
    return;
  }
  if (values == nullptr || is_payload(values->type())) {
    sort_pieces(*group, pieces, operands, kernels, from);
  } else {
    sort_by_positions(group, operands, kernels, from);
  }
}

}  // namespace sharded::detail
