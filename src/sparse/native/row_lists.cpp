#include "sparse/native/row_lists.hpp"

#include <utility>

namespace sharded::detail::native {

list_counts place_sections(std::span<list_counts> sections) noexcept {
  const auto place = [](std::uint32_t& count, std::uint32_t& cursor) {
    cursor += std::exchange(count, cursor);
  };
  list_counts ends{};
  std::uint32_t runs = 0;
  for (std::size_t list = 0; list <= list_counts::twin_list; ++list) {
    for (list_counts& section : sections) {
      place(section.runs[list], runs);
    }
    ends.runs[list] = runs;
  }
  for (list_counts& section : sections) {
    place(section.long_rows, ends.long_rows);
    place(section.partials, ends.partials);
    place(section.entries, ends.entries);
    place(section.twinned_entries, ends.twinned_entries);
  }
  return ends;
}

}  // namespace sharded::detail::native
