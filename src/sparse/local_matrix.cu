#include <sharded/algorithm/scan.hpp>

#include "sparse/local_matrix.hpp"
#include "sparse/row_table.hpp"
#include "sparse/row_team.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace sharded::detail {
namespace {

bool has_values(const csr_state& matrix) noexcept {
  return matrix.shape().value_type.size != 1;
}

/// Where each row of a new matrix comes from.
struct row_sources {
  matrix_rows base;
  const std::int32_t* picked;  ///< If not null, the base's row for each.
  index_range kept;            ///< Otherwise these are its rows from `first_kept` on.
  std::size_t first_kept;

  std::size_t patch_count;
  const std::int32_t* patch_rows;
  const std::size_t* patch_offsets;
  const std::int32_t* patch_columns;
  const double* patch_values;

  struct source {
    sparse_row row;
    bool is_patch;
  };

  [[nodiscard]] SHARDED_FN source operator[](std::size_t i) const {
    const std::size_t k = first_failing(std::size_t{0}, patch_count, [&](std::size_t at) {
      return static_cast<std::size_t>(patch_rows[at]) < i;
    });
    if (k < patch_count && static_cast<std::size_t>(patch_rows[k]) == i) {
      const std::size_t first = patch_offsets[k];
      return {{patch_columns + first, patch_values != nullptr ? patch_values + first : nullptr,
               static_cast<std::uint32_t>(patch_offsets[k + 1] - first)},
              true};
    }
    if (picked != nullptr) {
      return {base[static_cast<std::size_t>(picked[i])], false};
    }
    return {i >= kept.first && i < kept.last ? base[first_kept + (i - kept.first)] : sparse_row{},
            false};
  }
};

struct measure_source {
  row_sources sources;
  std::size_t rows;
  std::int64_t* lengths;

  SHARDED_FN void operator()(std::size_t i) const {
    lengths[i] = i < rows ? sources[i].row.length : 0;
  }
};

/// An index is a row of one shard of the new matrix.
struct copy_from_source {
  static constexpr unsigned least_lanes = 8;

  template <unsigned Capacity>
  struct fast_memory {};

  row_sources sources;
  index_view old_columns;
  index_view new_columns;
  std::size_t first_row;
  const std::int32_t* offsets;
  std::int32_t* colinds;
  float* floats;  ///< At most one of these two is not null.
  double* doubles;

  template <teams::row_team Team>
  SHARDED_FN void operator()(const Team& team, std::size_t i,
                             fast_memory<Team::capacity>& /*memory*/) const {
    const auto [row, is_patch] = sources[first_row + i];
    const bool is_float = !is_patch && sources.base.value_bytes == sizeof(float);
    for (std::uint32_t k = team.lane; k < row.length; k += Team::lanes) {
      const std::size_t at = static_cast<std::size_t>(offsets[i]) + k;
      const auto column = static_cast<std::size_t>(row.columns[k]);
      colinds[at] = static_cast<std::int32_t>(
          is_patch ? column : new_columns.local(old_columns.global(column)));
      if (floats != nullptr) {
        floats[at] = is_float ? row.value<float>(k) : static_cast<float>(row.value<double>(k));
      } else if (doubles != nullptr) {
        doubles[at] = is_float ? static_cast<double>(row.value<float>(k)) : row.value<double>(k);
      }
    }
  }
};

/// Builds a matrix from rows of the base and of a patch.
class row_copier {
 public:
  row_copier(const setup_call& call, const local_matrix& base)
      : call_(&call), base_(&base), table_(base.entries, call.from) {
    sources_.base = table_.rows();
  }

  void pick(std::span<const std::int32_t> rows) { sources_.picked = upload(rows); }

  void keep(index_range rows, std::size_t first_in_base) noexcept {
    sources_.kept = rows;
    sources_.first_kept = first_in_base;
  }

  void patch(const host_rows& rows, const splice_target& target) {
    sources_.patch_count = rows.rows.size();
    sources_.patch_rows = upload<std::int32_t>(target.rows.local_indices(rows.rows));
    sources_.patch_offsets = upload<std::size_t>(rows.offsets);
    sources_.patch_columns = upload<std::int32_t>(target.columns.local_indices(rows.columns));
    sources_.patch_values = upload<double>(rows.values);
  }

  [[nodiscard]] csr_state build(std::size_t rows, const index_map& columns, element_type type,
                                std::vector<std::size_t> boundaries) const {
    const csr_options options{.boundaries = std::move(boundaries),
                              .color = base_->entries.shape().color};
    sharded_array<std::int64_t> offsets = allocate_offsets(call_->group, rows, options);
    const extent& lengths = internals::raw(offsets).at(0);
    batch work(internals::state(*call_->group), call_->from);
    const measure_source measure{sources_, rows, lengths.memory.as<std::int64_t>()};
    declare(work.add(lengths.home(), make_index_entries(rows + 1, measure))).writes(lengths.memory);
    work.run(blocking::no);
    exclusive_sum(call_->group, offsets, 0, blocking::no);
    const std::unique_ptr<csr_state> made = make_csr_state_on_places(
        *call_->group, columns.size(), offsets, type, options, call_->from);
    for (std::size_t i = 0; i < made->shard_count(); ++i) {
      if (const shard_matrix shard = made->shard(i); shard.nnz != 0) {
        add_copy(work, shard, columns);
      }
    }
    work.run(blocking::no);
    return std::move(*made);
  }

 private:
  template <class T>
  [[nodiscard]] const T* upload(std::span<const T> host) {
    const buffer<std::byte>& memory =
        uploads_.emplace_back(call_->group->stream(0), host.size_bytes(), call_->from);
    memory.upload(std::as_bytes(host), call_->from);
    return memory.memory().as<const T>();
  }

  step& declare(step& task) const {
    table_.declare_indices(task, base_->entries);
    for (const buffer<std::byte>& memory : uploads_) {
      task.reads(memory.memory());
    }
    return task;
  }

  void add_copy(batch& work, const shard_matrix& shard, const index_map& columns) const {
    const std::size_t value_bytes = shard.whole->shape().value_type.size;
    step& task = declare(work.add(shard.home)).reads(shard.offsets).writes(shard.colinds);
    if (has_values(*shard.whole)) {
      row_table::declare_values(task.writes(shard.values), base_->entries);
    }
    const copy_from_source job{sources_,
                               base_->columns.on_places(task),
                               columns.on_places(task),
                               shard.first_row,
                               shard.offsets.as<const std::int32_t>(),
                               shard.colinds.as<std::int32_t>(),
                               value_bytes == sizeof(float) ? shard.values.as<float>() : nullptr,
                               value_bytes == sizeof(double) ? shard.values.as<double>() : nullptr};
    task.runs(make_entries(teams::for_each_with_team<copy_from_source>{
        shard.rows, shard.nnz / shard.rows, shard.nnz, job}));
  }

  const setup_call* call_;
  const local_matrix* base_;
  row_table table_;
  row_sources sources_{};
  std::vector<buffer<std::byte>> uploads_;
};

struct mark_reaching_row {
  matrix_rows matrix;
  index_view columns;
  std::size_t first_row;
  index_range inside;
  std::uint32_t* marks;

  SHARDED_FN void operator()(std::size_t i) const {
    const sparse_row row = matrix[first_row + i];
    bool reaches = false;
    for (std::uint32_t k = 0; !reaches && k < row.length; ++k) {
      const auto column =
          static_cast<std::size_t>(columns.global(static_cast<std::size_t>(row.columns[k])));
      reaches = column < inside.first || column >= inside.last;
    }
    marks[i] = reaches ? 1 : 0;
  }
};

struct find_marked_row {
  const std::uint32_t* marks_so_far;
  std::size_t count;
  std::size_t first_row;

  SHARDED_FN std::int32_t operator()(std::size_t k) const {
    const auto is_before = [&](std::size_t i) { return marks_so_far[i] <= k; };
    return static_cast<std::int32_t>(first_row + first_failing(std::size_t{0}, count, is_before));
  }
};

/// Asks their owners for these rows, which ascend.
host_rows fetch_rows(const setup_call& call, const local_matrix& matrix,
                     std::span<const std::int64_t> wanted) {
  const distribution& owners = *matrix.rows.owners();
  const auto [asked, counts] =
      owners.processes().deliver<std::int64_t>(wanted, owners.counts_of(wanted), call.from.label);
  return deliver_rows(owners.processes(),
                      download_rows(call, matrix, matrix.rows.local_indices(asked)), counts,
                      call.from.label);
}

}  // namespace

std::vector<std::int32_t> rows_reaching_outside(const setup_call& call, const local_matrix& matrix,
                                                index_range columns) {
  const index_range own = matrix.rows.own();
  if (own.size() == 0) {
    return {};
  }
  auto marks = sharded_array<std::uint32_t>::allocate(call.group, {shard_spec{.size = own.size()}});
  const extent& all = internals::raw(marks).at(0);
  const row_table table(matrix.entries, call.from);
  batch work(internals::state(*call.group), call.from);
  step& task = work.add(all.home()).writes(all.memory);
  table.declare_indices(task, matrix.entries);
  task.runs(make_index_entries(
      own.size(), mark_reaching_row{table.rows(), matrix.columns.on_places(task), own.first,
                                    columns, all.memory.as<std::uint32_t>()}));
  work.run(blocking::no);
  inclusive_sum(call.group, marks, blocking::no);
  const std::size_t count =
      marks.slice(own.size() - 1, own.size()).to_host(call.from.where).front();
  const auto found = sharded_array<std::int32_t>::allocate(call.group, {shard_spec{.size = count}});
  tabulate_from<std::int32_t>(
      {&internals::raw(marks)}, internals::raw(found),
      find_marked_row{all.memory.as<const std::uint32_t>(), own.size(), own.first}, call.from);
  return found.to_host(call.from.where);
}

host_rows download_rows(const setup_call& call, const local_matrix& matrix,
                        std::span<const std::int32_t> rows) {
  if (rows.empty()) {
    return {};
  }
  row_copier copier(call, matrix);
  copier.pick(rows);
  const bool with_values = has_values(matrix.entries);
  const csr_state picked =
      copier.build(rows.size(), matrix.columns,
                   with_values ? element_type::of<double>() : element_type::of<std::byte>(), {});
  const std::vector<std::int64_t>& offsets = picked.host_shape()->offsets;
  return {.rows = matrix.rows.global_indices(rows),
          .offsets = {offsets.begin(), offsets.end()},
          .columns = matrix.columns.global_indices(
              as_array<std::int32_t>(picked.colinds()).to_host(call.from.where)),
          .values = with_values ? as_array<double>(picked.values()).to_host(call.from.where)
                                : std::vector<double>()};
}

local_matrix splice(const setup_call& call, const local_matrix& base, const host_rows& patch,
                    const splice_target& target) {
  const index_range had = base.rows.owners()->own();
  const index_range has = target.rows.owners()->own();
  const std::size_t low = std::clamp(had.first, has.first, has.last);
  const std::size_t first = target.rows.own().first + (low - has.first);
  const index_range kept{first, first + (std::clamp(had.last, has.first, has.last) - low)};
  const std::size_t first_in_base =
      base.rows.own().first + (std::clamp(low, had.first, had.last) - had.first);
  row_copier copier(call, base);
  copier.keep(kept, first_in_base);
  copier.patch(patch, target);

  std::vector<std::size_t> boundaries = target.boundaries;
  for (std::size_t k = boundaries.size(); target.boundaries.empty() && k + 1 < call.group->size();
       ++k) {
    const std::size_t old = base.entries.boundaries()[k];
    const std::size_t ahead = std::min(old - std::min(old, first_in_base), kept.size());
    boundaries.push_back(ahead == kept.size() ? target.rows.size() : kept.first + ahead);
  }
  csr_state made =
      copier.build(target.rows.size(), target.columns, target.value_type, std::move(boundaries));
  bool ascends = base.entries.columns_distinct();
  for (std::size_t k = 0; ascends && k < patch.rows.size(); ++k) {
    const std::span<const std::int64_t> columns = patch.columns_of(k);
    ascends = std::ranges::adjacent_find(columns, std::greater_equal()) == columns.end();
  }
  made.set_columns_distinct(ascends);
  return {std::move(made), target.rows, target.columns};
}

local_matrix with_rows(const setup_call& call, local_matrix matrix, const index_map& rows) {
  if (rows.owners() == nullptr) {
    return matrix;
  }
  const host_rows fetched = fetch_rows(call, matrix, rows.sources_in(*matrix.rows.owners()).listed);
  std::vector<std::int64_t> used = fetched.columns;
  used.insert(used.end(), matrix.columns.ghosts().begin(), matrix.columns.ghosts().end());
  return splice(call, matrix, fetched,
                {rows, index_map(call, *matrix.columns.owners(), std::move(used)),
                 matrix.entries.shape().value_type});
}

local_matrix with_one_map(const setup_call& call, local_matrix matrix, const distribution* owners,
                          std::size_t block) {
  if (owners == nullptr) {
    return matrix;
  }
  const index_map own(*owners);
  const index_sources sources = own.sources_in(*matrix.rows.owners());
  const host_rows fetched = fetch_rows(call, matrix, sources.listed);
  std::vector<std::int32_t> reaching = rows_reaching_outside(call, matrix, owners->own());
  std::erase_if(reaching, [&](std::int32_t row) {
    return static_cast<std::size_t>(row) - matrix.rows.own().first - sources.kept.first >=
           sources.kept.size();
  });
  std::vector<std::int64_t> used = download_rows(call, matrix, reaching).columns;
  used.insert(used.end(), fetched.columns.begin(), fetched.columns.end());
  const index_map both(call, *owners, std::move(used), block);
  return splice(call, matrix, fetched, {both, both, matrix.entries.shape().value_type});
}

local_matrix join_transposes(const setup_call& call, local_matrix transposed, std::size_t block) {
  const distribution* const owners = transposed.rows.owners();
  if (owners == nullptr) {
    return transposed;
  }
  const auto download = [&](std::span<const std::int64_t> rows) {
    return download_rows(call, transposed, transposed.rows.local_indices(rows));
  };
  const std::span<const std::int64_t> ghosts = transposed.rows.ghosts();
  const host_rows arrived = deliver_rows(owners->processes(), download(ghosts),
                                         owners->counts_of(ghosts), call.from.label);
  std::vector<std::int64_t> touched = arrived.rows;
  make_set(touched);
  const host_rows own = download(touched);

  // The parts of a row have the columns of different ranks, so their first ones order them.
  using part = std::pair<const host_rows*, std::size_t>;
  std::vector<part> parts;
  for (const host_rows* from : {&arrived, &own}) {
    for (std::size_t k = 0; k < from->rows.size(); ++k) {
      if (!from->columns_of(k).empty()) {
        parts.emplace_back(from, k);
      }
    }
  }
  std::ranges::sort(parts, {}, [](const part& next) {
    return std::pair(next.first->rows[next.second], next.first->columns_of(next.second).front());
  });
  host_rows joined;
  for (const auto& [from, k] : parts) {
    joined.append(*from, k);
  }
  return splice(
      call, transposed, joined,
      {index_map(*owners), index_map(call, *transposed.columns.owners(), arrived.columns, block),
       transposed.entries.shape().value_type});
}

}  // namespace sharded::detail
