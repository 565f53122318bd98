#include <sharded/algorithm/temporaries.hpp>
#include <sharded/core/checked.hpp>
#include <sharded/engine/workplace.hpp>

#include <array>
#include <bit>
#include <cstdint>
#include <utility>

namespace sharded::detail {

region take_elements(scratch& loan, std::size_t place, std::size_t count, element_type type) {
  constexpr std::size_t scratch_alignment = 256;
  const std::size_t bytes = count * type.size;
  const region memory =
      loan.take(place, bytes + (type.alignment > scratch_alignment ? type.alignment : 0));
  const auto address = std::bit_cast<std::uintptr_t>(memory.data);
  return memory.part(round_up(address, type.alignment) - address, bytes);
}

temporary::temporary(const stream& home, std::size_t count, element_type type, const origin& from) {
  if (count != 0 && type.size != 0) {
    array_ = raw_array::allocate(std::array{placed_shard{.size = count, .home = home}}, type,
                                 backing::separate, from);
  }
}

region temporary::memory() const noexcept {
  return array_.extents().empty() ? region() : array_.extents().front().memory;
}

workspace_task::workspace_task(const stream& on, const origin& from,
                               const std::function<task_entries(const workspace&)>& make)
    : on_(on) {
  const std::size_t needed = measure_workspace(on, from, make);
  memory_ = temporary(on, needed, element_type::of<std::byte>(), from);
  entries_ = make({.data = memory_.memory().data, .bytes = needed, .call = from.label});
}

step& workspace_task::add_to(batch& work) {
  return work.add(on_, std::move(entries_)).writes(memory_.memory());
}

}  // namespace sharded::detail
