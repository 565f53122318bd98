#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/shared_address_sort.hpp>
#include <sharded/algorithm/sort.hpp>
#include <sharded/array/buffer.hpp>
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

/// Sorts the keys with their positions, and then fetches each value from a copy of the values.
void sort_by_positions(located<place_group> group, const raw_array& keys, const raw_array& values,
                       const sort_kernels& kernels, const origin& from) {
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
  shared_address_sort(cut_pairs(*group, keys, &positions, from.label), keys.type(), kernels, from);
  gather.run(blocking::yes);
}

}  // namespace

void sort_elements(located<place_group> group, const sort_operands& operands,
                   const sort_kernels& kernels) {
  const auto& [keys, values, options] = operands;
  const origin from{.label = values != nullptr ? "sort_by_key" : "sort", .where = group.where()};
  if (options.engine != sort_engine::automatic && options.engine != sort_engine::shared_address) {
    refuse(from.label, "there is no engine ", static_cast<int>(options.engine),
           "; use a value of sort_engine");
  }
  const std::vector<piece> pieces = cut_pairs(*group, *keys, values, from.label);
  const eager_scope scope(group_access::state(*group), from.label);
  if (pieces.empty()) {
    return;
  }
  if (values == nullptr || is_payload(values->type())) {
    shared_address_sort(pieces, keys->type(), kernels, from);
  } else {
    sort_by_positions(group, *keys, *values, kernels, from);
  }
}

}  // namespace sharded::detail
