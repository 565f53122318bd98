#include <sharded/sparse/native/arithmetic.hpp>
#include <sharded/sparse/native/row_lists.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>

namespace sharded::detail::native {

row_lists list_rows(std::span<const std::int64_t> offsets) {
  row_lists lists;
  std::array<std::vector<entry_run>, std::bit_width(chunk_entries)> by_size;
  const auto list = [&](std::int64_t first, std::int64_t length, std::int32_t target) {
    by_size.at(static_cast<std::size_t>(std::bit_width(static_cast<std::uint64_t>(length - 1))))
        .push_back({static_cast<std::int32_t>(first - offsets.front()),
                    static_cast<std::int32_t>(length), target});
    lists.warp_runs += length > max_team_row ? 1 : 0;
  };
  for (std::uint32_t row = 0; row + 1 < offsets.size(); ++row) {
    const std::int64_t length = offsets[row + 1] - offsets[row];
    if (length > chunk_entries) {
      long_row cut{
          .row = row, .first_partial = static_cast<std::uint32_t>(lists.partials), .chunks = 0};
      for (std::int64_t done = 0; done < length; done += chunk_entries, ++cut.chunks) {
        list(offsets[row] + done, std::min<std::int64_t>(chunk_entries, length - done),
             ~static_cast<std::int32_t>(lists.partials++));
      }
      lists.long_rows.push_back(cut);
    } else if (length > max_sequential_row) {
      list(offsets[row], length, static_cast<std::int32_t>(row));
    }
  }
  for (const std::vector<entry_run>& runs : std::views::reverse(by_size)) {
    lists.runs.insert(lists.runs.end(), runs.begin(), runs.end());
  }
  return lists;
}

}  // namespace sharded::detail::native
