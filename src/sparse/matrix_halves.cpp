#include "sparse/matrix_halves.hpp"

#include "core/element_types.hpp"
#include "sparse/assembly.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace sharded::detail {
namespace {

template <class Index>
std::int32_t position_in(std::span<const Index> set, Index member) noexcept {
  return static_cast<std::int32_t>(std::ranges::lower_bound(set, member) - set.begin());
}

struct separated_rows {
  csr_state interior;
  host_rows waiting;
};

separated_rows separate(const setup_call& call, const local_matrix& matrix, element_type type,
                        std::vector<std::size_t> boundaries) {
  const distribution& columns = *matrix.columns.owners();
  host_rows waiting =
      download_rows(call, matrix, rows_reaching_outside(call, matrix, columns.own()));
  const host_rows emptied{.rows = waiting.rows,
                          .offsets = std::vector<std::size_t>(waiting.offsets.size())};
  return {
      splice(call, matrix, emptied,
             {index_map(*matrix.rows.owners()), index_map(columns), type, std::move(boundaries)})
          .entries,
      std::move(waiting)};
}

}  // namespace

waiting_columns number_waiting_columns(index_range owned, std::span<const std::int64_t> used,
                                       std::span<const std::int32_t> leading,
                                       std::string_view call) {
  const auto own_index = [owned](std::int64_t column) {
    const std::size_t index = static_cast<std::size_t>(column) - owned.first;
    return index < owned.size() ? std::optional(static_cast<std::int32_t>(index)) : std::nullopt;
  };
  waiting_columns found;
  for (const std::int64_t column : used) {
    if (const std::optional<std::int32_t> index = own_index(column); !index) {
      found.remote.push_back(column);
    } else if (!std::ranges::binary_search(leading, *index)) {
      found.own.push_back(*index);
    }
  }
  make_set(found.remote);
  make_set(found.own);
  check_fits_process(leading.size() + found.own.size() + found.remote.size(), " columns in use",
                     call);
  const auto first_other = static_cast<std::int32_t>(leading.size());
  const std::int32_t first_remote = first_other + static_cast<std::int32_t>(found.own.size());
  found.of_entry.reserve(used.size());
  for (const std::int64_t column : used) {
    if (const std::optional<std::int32_t> index = own_index(column); !index) {
      found.of_entry.push_back(first_remote + position_in<std::int64_t>(found.remote, column));
    } else if (std::ranges::binary_search(leading, *index)) {
      found.of_entry.push_back(position_in(leading, *index));
    } else {
      found.of_entry.push_back(first_other + position_in<std::int32_t>(found.own, *index));
    }
  }
  found.own.insert(found.own.begin(), leading.begin(), leading.end());
  return found;
}

template <sparse_value T>
matrix_halves<T> matrix_halves<T>::from_parts(const setup_call& call, const distribution& rows,
                                              const distribution& columns, sharded_csr<T> interior,
                                              host_rows waiting) {
  std::vector<std::int32_t> listed = index_map(rows).local_indices(waiting.rows);
  waiting_columns used = number_waiting_columns(
      columns.own(), std::exchange(waiting.columns, {}),
      std::span(listed).first(rows == columns ? listed.size() : 0), call.from.label);
  const host_csr<T> matrix{.rows = listed.size(),
                           .cols = used.own.size() + used.remote.size(),
                           .offsets = {waiting.offsets.begin(), waiting.offsets.end()},
                           .colinds = std::move(used.of_entry),
                           .values = rounded_values<T>(std::move(waiting.values))};
  const csr_options like{.backing = internals::state(interior).shape().kind,
                         .color = internals::state(interior).shape().color};
  const stream home = call.group->stream(0, like.color);
  return {.rows = rows,
          .columns = columns,
          .interior = std::move(interior),
          .waiting = {call.group, matrix, like},
          .waiting_rows = {home, std::move(listed), call.from},
          .own_columns = {home, std::move(used.own), call.from},
          .remote_columns = std::move(used.remote)};
}

template <sparse_value T>
matrix_halves<T> matrix_halves<T>::from_local(const setup_call& call, const local_matrix& matrix,
                                              std::vector<std::size_t> boundaries) {
  separated_rows both = separate(call, matrix, element_type::of<T>(), std::move(boundaries));
  return from_parts(call, *matrix.rows.owners(), *matrix.columns.owners(),
                    as_csr<T>(std::move(both.interior)), std::move(both.waiting));
}

template <sparse_value T>
local_matrix matrix_halves<T>::to_local(const setup_call& call) const {
  const csr_state& bulk = internals::state(interior);
  static_cast<void>(bulk.checked_group(*call.group, call.from.label));
  bulk.learn_order(call.from);
  const local_matrix base{bulk.share(), index_map(rows), index_map(columns)};

  const host_csr<T> matrix = waiting.to_host(call.from.where);
  std::vector<std::int64_t> global = base.columns.global_indices(own_columns.rows());
  global.insert(global.end(), remote_columns.begin(), remote_columns.end());
  host_rows patch{.rows = base.rows.global_indices(waiting_rows.rows()),
                  .offsets = {matrix.offsets.begin(), matrix.offsets.end()},
                  .columns = std::vector<std::int64_t>(matrix.nnz()),
                  .values = {matrix.values.begin(), matrix.values.end()}};
  std::ranges::transform(matrix.colinds, patch.columns.begin(),
                         [&](std::int32_t k) { return global[static_cast<std::size_t>(k)]; });
  return splice(call, base, patch,
                {base.rows, index_map(call, columns, remote_columns), element_type::of<T>()});
}

template <sparse_value T>
void matrix_halves<T>::take_values(const setup_call& call, const local_matrix& matrix) {
  separated_rows both = separate(call, matrix, element_type::of<T>(), {});
  copy_between(both.interior.values(), internals::state(interior).values(), blocking::yes,
               call.from);
  waiting.set_values(rounded_values<T>(std::move(both.waiting.values)), call.from.where);
}

template <sparse_value T>
void matrix_halves<T>::set_values(std::span<const T> values, const origin& from) {
  check_value_count(values.size(), interior.nnz() + waiting.nnz(), from);
  const std::span<const std::int64_t> interior_ends = interior.host_offsets();
  const std::span<const std::int64_t> waiting_ends = waiting.host_offsets();
  std::vector<T> of_interior;
  std::vector<T> of_waiting;
  of_interior.reserve(interior.nnz());
  of_waiting.reserve(waiting.nnz());
  auto next = values.begin();
  const auto take_until = [&next](std::vector<T>& half, std::int64_t end) {
    const auto first = std::exchange(next, next + (end - std::ssize(half)));
    half.insert(half.end(), first, next);
  };
  for (std::size_t k = 0; const std::int32_t row : waiting_rows.rows()) {
    take_until(of_interior, interior_ends[static_cast<std::size_t>(row)]);
    take_until(of_waiting, waiting_ends[++k]);
  }
  take_until(of_interior, interior_ends.back());
  interior.set_values(of_interior, from.where);
  waiting.set_values(of_waiting, from.where);
}

SHARDED_INSTANTIATE_CLASS(REAL, matrix_halves);

}  // namespace sharded::detail
