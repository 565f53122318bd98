#include "sparse/csr_state.hpp"

#include <sharded/detail/array/raw_array.hpp>
#include <sharded/detail/core/checks.hpp>

#include "core/split.hpp"
#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"
#include "sparse/column_check.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

namespace sharded::detail {
namespace {

/// The `rows + 1` offsets of one shard, not rebased.
std::span<const std::int64_t> shard_offsets(const csr_shape& shape,
                                            std::span<const std::size_t> boundaries,
                                            std::size_t shard) {
  const std::size_t first = shard == 0 ? 0 : boundaries[shard - 1];
  const std::size_t last = shard == boundaries.size() ? shape.rows : boundaries[shard];
  return std::span(shape.offsets).subspan(first, last - first + 1);
}

std::size_t nnz_of(std::span<const std::int64_t> offsets) noexcept {
  return static_cast<std::size_t>(offsets.back() - offsets.front());
}

bool fits(std::size_t rows, std::size_t nnz) noexcept {
  return rows <= max_sparse_index && nnz <= max_sparse_index;
}

/// The shards as consecutive parts of the caller's array.
raw_array adopt_in_parts(std::span<const placed_shard> shards, const raw_array& whole,
                         const origin& from) {
  std::vector<void*> parts;
  std::byte* next = whole.at(0).memory.data;
  for (const placed_shard& shard : shards) {
    parts.push_back(next);
    next += shard.size * whole.type().size;
  }
  return raw_array::adopt(shards, parts, whole.type(), from);
}

}  // namespace

std::vector<std::size_t> chosen_split(const std::vector<std::size_t>& given,
                                      std::span<const std::int64_t> offsets,
                                      const place_group& group) {
  return given.empty() ? nnz_balanced_boundaries(offsets, group.size()) : given;
}

std::unique_ptr<csr_state> make_csr_state(const place_group& group, std::size_t cols,
                                          std::vector<std::int64_t> offsets,
                                          element_type value_type, const csr_options& options,
                                          const origin& from,
                                          const std::optional<adopted_csr>& adopted) {
  const backing kind = adopted ? backing::contiguous : options.backing;
  const auto shape = std::make_shared<const csr_shape>(csr_shape{.cols = cols,
                                                                 .offsets = std::move(offsets),
                                                                 .value_type = value_type,
                                                                 .kind = kind,
                                                                 .color = options.color});
  return std::make_unique<csr_state>(
      group, shape, chosen_split(options.boundaries, shape->offsets, group), adopted, from);
}

bool shards_fit(const csr_shape& shape, std::span<const std::size_t> boundaries) {
  for (std::size_t shard = 0; shard <= boundaries.size(); ++shard) {
    const std::span<const std::int64_t> own = shard_offsets(shape, boundaries, shard);
    if (!fits(own.size() - 1, nnz_of(own))) {
      return false;
    }
  }
  return true;
}

csr_state::csr_state(const place_group& group, std::shared_ptr<const csr_shape> shape,
                     std::vector<std::size_t> boundaries, std::optional<adopted_csr> adopted,
                     const origin& from, std::span<const std::int64_t> entry_cuts)
    : shape_(std::move(shape)),
      boundaries_(std::move(boundaries)),
      adopted_(std::move(adopted)),
      unverified_(shard_count()),
      distinct_(shard_count()) {
  check_boundaries(from.label, boundaries_, shape_->rows, group.size());
  std::vector<placed_shard> offset_shards;
  std::vector<placed_shard> entry_shards;
  std::vector<std::int32_t> rebased;
  rebased.reserve(shape_->offsets.size() + shard_count());
  for (std::size_t shard = 0; shard < shard_count(); ++shard) {
    const std::span<const std::int64_t> own = entry_cuts.empty()
                                                  ? shard_offsets(*shape_, boundaries_, shard)
                                                  : entry_cuts.subspan(shard, 2);
    const std::size_t rows = first_row(shard + 1) - first_row(shard);
    if (!fits(rows, nnz_of(own))) {
      fail(error_code::too_large, from.label, "shard ", shard, " would have ", rows, " rows and ",
           nnz_of(own), " nonzeros, and the limit of each is ", max_sparse_index,
           "; use more places");
    }
    for (const std::int64_t offset : own) {
      rebased.push_back(static_cast<std::int32_t>(offset - own.front()));
    }
    const stream home = group.stream(shard, shape_->color);
    offset_shards.push_back({.size = rows + 1, .home = home});
    entry_shards.push_back({.size = nnz_of(own), .home = home});
  }
  constexpr element_type index_type = element_type::of<std::int32_t>();
  if (adopted_) {
    colinds_ = adopt_in_parts(entry_shards, adopted_->colinds, from);
    values_ = adopt_in_parts(entry_shards, adopted_->values, from);
  } else {
    colinds_ = raw_array::allocate(entry_shards, index_type, shape_->kind, from);
    values_ = raw_array::allocate(entry_shards, shape_->value_type, shape_->kind, from);
  }
  // Each shard's offsets count from zero, so the caller's serve only a shard that is alone.
  if (adopted_ && adopted_->offsets.type().size == index_type.size && shard_count() == 1) {
    offsets_ = adopt_in_parts(offset_shards, adopted_->offsets, from);
  } else {
    offsets_ = raw_array::allocate(offset_shards, index_type, backing::separate, from);
    if (entry_cuts.empty()) {
      copy_from_host(offsets_, std::as_bytes(std::span(rebased)), blocking::yes, from);
    }
  }
}

csr_state::csr_state(const csr_pattern& pattern, element_type value_type, const origin& from)
    : csr_state(pattern, raw_array::allocate(pattern.colinds.layout(), value_type,
                                             backing::separate, from)) {}

csr_state::csr_state(const csr_pattern& pattern, raw_array values)
    : shape_(std::make_shared<const csr_shape>(csr_shape{.cols = pattern.cols,
                                                         .value_type = values.type(),
                                                         .color = pattern.color,
                                                         .rows = pattern.rows})),
      boundaries_(pattern.boundaries),
      offsets_(pattern.offsets),
      colinds_(pattern.colinds),
      values_(std::move(values)),
      unverified_(shard_count()),
      distinct_(shard_count()) {
  set_columns_distinct(true);
}

csr_state csr_state::share() const {
  csr_state same(indices(), values_);
  same.set_columns_distinct(columns_distinct());
  return same;
}

csr_pattern csr_state::indices() const {
  return {shape_->rows, shape_->cols, shape_->color, boundaries_, offsets_, colinds_};
}

std::size_t csr_state::first_row(std::size_t index) const noexcept {
  if (index == 0) {
    return 0;
  }
  return index < shard_count() ? boundaries_[index - 1] : shape_->rows;
}

const std::shared_ptr<const csr_shape>& csr_state::host_shape() const {
  if (!shape_->offsets.empty()) {
    return shape_;
  }
  const origin from{.label = "host_offsets"};
  group_state& group = offsets_.group(from.label);
  if (const auto lock = group.lock(); fetched_shape_) {
    return fetched_shape_;
  }
  std::vector<std::int32_t> rebased(offsets_.size());
  copy_to_host(offsets_, std::as_writable_bytes(std::span(rebased)), blocking::yes, from);
  csr_shape whole = *shape_;
  whole.offsets.resize(whole.rows + 1);
  for (std::size_t i = 0; i < shard_count(); ++i) {
    const auto first = static_cast<std::int64_t>(values_.at(i).begin);
    for (std::size_t row = first_row(i); row <= first_row(i + 1); ++row) {
      whole.offsets[row] = first + rebased[row + i];
    }
  }
  const auto lock = group.lock();
  if (!fetched_shape_) {
    fetched_shape_ = std::make_shared<const csr_shape>(std::move(whole));
  }
  return fetched_shape_;
}

std::span<const std::int64_t> shard_matrix::host_offsets() const {
  return std::span(whole->host_shape()->offsets).subspan(first_row, rows + 1);
}

std::unique_ptr<csr_state> csr_state::resplit(const place_group& group,
                                              std::vector<std::size_t> boundaries,
                                              const origin& from) const {
  auto result =
      std::make_unique<csr_state>(group, host_shape(), std::move(boundaries), adopted_, from);
  if (!adopted_) {
    copy_between(colinds_, result->colinds_, blocking::no, from);
    copy_between(values_, result->values_, blocking::no, from);
  }
  result->pattern_ = pattern_;
  result->assembly_ = assembly_;
  result->derived_ = derived_;
  if (std::ranges::any_of(unverified_, [](bool flag) { return flag; })) {
    result->doubt_columns();
  }
  result->set_columns_distinct(columns_distinct());
  result->is_order_unknown_ = is_order_unknown_;
  if (transposed_) {
    result->mark_transposed(transposed_->original, from);
    copy_between(transposed_->sources, result->transposed_->sources, blocking::no, from);
  }
  return result;
}

std::uint64_t csr_state::new_revision() noexcept {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

std::vector<placed_shard> csr_state::column_layout(std::size_t width, bool like_rows,
                                                   std::string_view call) const {
  std::vector<placed_shard> shards = row_layout(width, call);
  if (!like_rows) {
    const std::vector<std::size_t> shares = even_sizes(shape_->cols, shards.size());
    for (std::size_t i = 0; i < shards.size(); ++i) {
      shards[i].size = checked_bytes(call, shares[i], width);
    }
  }
  return shards;
}

std::byte* csr_state::contiguous_colinds() const {
  return adopted_ ? adopted_->colinds.at(0).memory.data
                  : colinds_.contiguous_data("contiguous_colinds");
}

std::byte* csr_state::contiguous_values() const {
  return adopted_ ? adopted_->values.at(0).memory.data
                  : values_.contiguous_data("contiguous_values");
}

void csr_state::invalidate_graphs(std::string_view call) const noexcept {
  for (const raw_array* array : {&offsets_, &colinds_, &values_}) {
    array->invalidate_graphs(call);
  }
}

void csr_state::end_by_assignment() const noexcept {
  for (const raw_array* array : {&offsets_, &colinds_, &values_}) {
    array->end(ending::replaced);
  }
}

void csr_state::drop_plans() {
  constexpr std::string_view call = "drop_plans";
  const eager_scope scope(values_.group(call), call);
  static_cast<void>(host_shape());  // Rows that may repeat columns need it, also under capture.
  invalidate_graphs(call);
  revision_ = new_revision();
  pattern_ = std::make_shared<pattern_token>();
  lib_states_.reset();
  plans_ = std::make_unique<lib_state_cache>();
  transposed_.reset();
  derived_.reset();
  doubt_columns();
}

void csr_state::doubt_columns() {
  is_order_unknown_ = true;
  for (std::size_t i = 0; i < shard_count(); ++i) {
    unverified_[i] = colinds_.at(i).size() != 0;
    distinct_[i] = !unverified_[i];
  }
}

bool csr_state::columns_distinct() const {
  return std::ranges::all_of(distinct_, [](bool flag) { return flag; });
}

void csr_state::set_columns_distinct(bool known) {
  std::ranges::fill(distinct_, known);
  is_order_unknown_ = false;
}

void csr_state::verify_columns(std::size_t index, const origin& from) const {
  check_columns(shard(index), from);
  unverified_[index] = false;
}

void csr_state::learn_order(const origin& from) const {
  if (is_order_unknown_) {
    for (std::size_t i = 0; i < shard_count(); ++i) {
      distinct_[i] = all_rows_ascend(shard(i), from);
    }
    is_order_unknown_ = false;
  }
}

void csr_state::mark_transposed(std::shared_ptr<const pattern_token> original, const origin& from) {
  transposed_ = transposition{
      .original = std::move(original),
      .sources = raw_array::allocate(values_.layout(), element_type::of<std::uint64_t>(),
                                     backing::separate, from)};
}

group_state& csr_state::checked_group(const place_group& group, std::string_view call) const {
  values_.check_group(internals::state(group), call, "the matrix");
  return internals::state(group);
}

step& csr_state::add_step(batch& work, std::size_t index, access_mode values_mode) const {
  return work.add(values_.at(index).home())
      .reads(offsets_.at(index).memory)
      .reads(colinds_.at(index).memory)
      .uses(values_.at(index).memory, values_mode);
}

shard_matrix csr_state::shard(std::size_t index) const {
  const extent& entries = values_.at(index);
  return {.rows = first_row(index + 1) - first_row(index),
          .cols = shape_->cols,
          .nnz = entries.size(),
          .first_row = first_row(index),
          .offsets = offsets_.at(index).memory,
          .colinds = colinds_.at(index).memory,
          .values = entries.memory,
          .whole = this,
          .home = entries.home()};
}

std::vector<placed_shard> csr_state::row_layout(std::size_t width, std::string_view call) const {
  std::vector<placed_shard> shards = offsets_.layout();
  for (placed_shard& shard : shards) {
    shard.size = checked_bytes(call, width, shard.size - 1);
  }
  return shards;
}

}  // namespace sharded::detail
