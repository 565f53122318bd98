#include "sparse/host_rows.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <numeric>

namespace sharded::detail {

void host_rows::append(const host_rows& other, std::size_t k) {
  if (rows.empty() || rows.back() != other.rows[k]) {
    rows.push_back(other.rows[k]);
    offsets.push_back(0);
  }
  const std::span<const std::int64_t> added = other.columns_of(k);
  columns.insert(columns.end(), added.begin(), added.end());
  if (!other.values.empty()) {
    const std::span<const double> of_row =
        std::span(other.values).subspan(other.offsets[k], added.size());
    values.insert(values.end(), of_row.begin(), of_row.end());
  }
  offsets.back() = columns.size();
}

host_rows deliver_rows(const process_group& processes, const host_rows& outgoing,
                       std::span<const std::size_t> counts, std::string_view call) {
  std::vector<std::size_t> entries;
  for (std::size_t first = 0; const std::size_t count : counts) {
    entries.push_back(outgoing.offsets[first + count] - outgoing.offsets[first]);
    first += count;
  }
  std::vector<std::size_t> lengths(outgoing.offsets.size());
  std::adjacent_difference(outgoing.offsets.begin(), outgoing.offsets.end(), lengths.begin());
  lengths = processes.deliver<std::size_t>(std::span(lengths).subspan(1), counts, call).values;

  host_rows incoming{
      .rows = processes.deliver<std::int64_t>(outgoing.rows, counts, call).values,
      .offsets = std::vector<std::size_t>(lengths.size() + 1),
      .columns = processes.deliver<std::int64_t>(outgoing.columns, entries, call).values};
  std::partial_sum(lengths.begin(), lengths.end(), incoming.offsets.begin() + 1);
  if (outgoing.values.empty()) {
    std::ranges::fill(entries, 0);
  }
  incoming.values = processes.deliver<double>(outgoing.values, entries, call).values;
  return incoming;
}

void check_fits_process(std::size_t count, std::string_view what, std::string_view call) {
  if (count > max_sparse_index) {
    fail(error_code::too_large, call, count, what, " are more than the limit of ", max_sparse_index,
         " for one process; use more processes");
  }
}

}  // namespace sharded::detail
