#include "solve/amg_state.hpp"

#include <sharded/algorithm/pointwise.hpp>
#include <sharded/algorithm/sum.hpp>
#include <sharded/detail/core/checks.hpp>
#include <sharded/sparse/algebra.hpp>

#include "amg/owners.hpp"
#include "core/element_types.hpp"
#include "runtime/capture.hpp"
#include "sparse/distributed_rows.hpp"

#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace sharded::detail {
namespace {

template <sparse_value T>
local_matrix own_rows_of(const setup_call& call, const sharded_csr<T>& A) {
  if (const distributed_rows<T>* const rows = internals::distributed(A)) {
    rows->check_aligned(call.from.label);
    return rows->own().to_local(call);
  }
  const csr_state& matrix = internals::state(A);
  static_cast<void>(matrix.checked_group(*call.group, call.from.label));
  if (A.rows() != A.cols()) {
    refuse(call.from.label, "the matrix is ", A.rows(), " x ", A.cols(), "; it must be square");
  }
  for (std::size_t i = 0; i < matrix.shard_count(); ++i) {
    if (!matrix.columns_verified(i)) {
      matrix.verify_columns(i, call.from);
    }
  }
  matrix.learn_order(call.from);
  return {matrix.share(), index_map(A.rows()), index_map(A.cols())};
}

/// With rows that ascend, and their repeats merged.
template <sparse_value T>
local_matrix ordered_rows_of(const setup_call& call, const sharded_csr<T>& A) {
  local_matrix matrix = own_rows_of(call, A);
  if (!matrix.entries.columns_distinct()) {
    const csr_options like{.color = matrix.entries.shape().color};
    const sharded_csr<T> merged =
        sum_duplicates(call.group, as_csr<T>(std::move(matrix.entries)), like);
    matrix.entries = internals::state(merged).share();
  }
  return matrix;
}

csr_pattern copy_of_pattern(const csr_state& matrix, const origin& from) {
  csr_pattern pattern = matrix.indices();
  for (raw_array* const array : {&pattern.offsets, &pattern.colinds}) {
    raw_array own = raw_array::allocate(array->layout(), array->type(), backing::separate, from);
    copy_between(*array, own, blocking::no, from);
    *array = std::move(own);
  }
  return pattern;
}

template <sparse_value T>
std::size_t chosen_block_size(const setup_call& call, const local_matrix& matrix,
                              const amg_options<T>& options) {
  const std::size_t rows = matrix.rows.total();
  const std::size_t given = options.block_size;
  if (given == 0 || given > max_block_size || rows % given != 0) {
    refuse(call.from.label, "the block size is ", given, "; it must be from 1 to ", max_block_size,
           ", and divide the ", rows, " rows");
  }
  return given == 1 && (options.near_null_space.empty() || rows == 0)
             ? multigrid::apparent_block_size(call, matrix)
             : given;
}

/// The numbers that the ranks give, in rank order, are the modes of all rows.
template <sparse_value T>
multigrid::given_modes place_modes(const setup_call& call, const local_matrix& finest,
                                   std::size_t block_size, const mode_block<T>& modes) {
  const std::string_view name = call.from.label;
  const std::size_t rows = finest.rows.total();
  if (modes.empty() || rows == 0) {
    return {block_size, block_size, std::nullopt};
  }
  const auto* const on_host = std::get_if<std::vector<T>>(&internals::state(modes));
  const auto* const on_places = std::get_if<raw_array>(&internals::state(modes));
  const std::size_t own = on_host != nullptr ? on_host->size() : on_places->size();
  const std::vector<std::size_t> sizes = finest.rows.all_gather(call, own);
  const std::size_t size = std::reduce(sizes.begin(), sizes.end());
  if (size == 0 || size % rows != 0 || size / rows > max_block_size) {
    refuse(name, "the near-null space has ", size, " numbers and the matrix ", rows,
           " rows; give from 1 to ", max_block_size, " modes, each with one number per row");
  }
  const multigrid::index_split split(finest.entries);
  const multigrid::index_split numbers = split.resized(own, call.group->size());
  sharded_array<T> given = numbers.allocate<T>(call);
  const distribution* const owners = finest.rows.owners();
  if (on_host != nullptr) {
    given.copy_from_host(*on_host, blocking::yes, call.from.where);
  } else {
    const raw_array source = owners != nullptr ? on_places->local() : *on_places;
    source.check_group(internals::state(*call.group), name, "the near-null space");
    copy_between(source, internals::raw(given), blocking::no, call.from);
  }
  if (!std::isfinite(norm2(call.group, given))) {
    refuse(name, "the near-null space holds a NaN or an infinity");
  }
  if (owners != nullptr) {
    sharded_array<T> wanted = split.allocate<T>(call, size / rows);
    finest.rows.widened(call, size / rows)
        .gather(call, index_map(owners->with_sizes(sizes, name)), internals::raw(given),
                internals::raw(wanted), 1);
    given = std::move(wanted);
  }
  if constexpr (std::same_as<T, double>) {
    return {block_size, size / rows, std::move(given)};
  } else {
    sharded_array<double> widened = split.allocate<double>(call, size / rows);
    convert(call.group, given, widened, blocking::no);
    return {block_size, size / rows, std::move(widened)};
  }
}

}  // namespace

template <sparse_value T>
amg_state<T>::amg_state(located<place_group> group, const sharded_csr<T>& A,
                        const amg_options<T>& options) {
  const setup_call call{group, {.label = "amg", .where = group.where()}};
  const eager_scope scope(internals::state(*group), call.from.label);
  if (const distributed_rows<T>* const rows = internals::distributed(A)) {
    owners_ = rows->whole().rows;
    owners_->processes().check_same(
        std::array{options.block_size, std::size_t{options.near_null_space.empty()}},
        call.from.label, "the block size, or in whether they give modes");
  }
  collectively(owners(), [&] {
    local_matrix finest = ordered_rows_of(call, A);
    const std::size_t block_size = chosen_block_size(call, finest, options);
    if (owners_) {
      const distribution whole_nodes = multigrid::owners_of_finest(*owners_, block_size);
      finest = with_one_map(call, std::move(finest), &whole_nodes, block_size);
      plan_relocation(call, finest);
    }
    multigrid::given_modes modes = place_modes(call, finest, block_size, options.near_null_space);
    hierarchy_.emplace(
        multigrid::local_pattern{
            owners_ ? finest.entries.indices() : copy_of_pattern(finest.entries, call.from),
            finest.rows, finest.columns},
        std::move(modes));
    compute(call, std::move(finest));
  });
}

template <sparse_value T>
void amg_state<T>::plan_relocation(const setup_call& call, const local_matrix& finest) {
  const distribution& inner = *finest.rows.owners();
  if (inner == *owners()) {
    return;
  }
  const index_map own(inner);
  const auto plan = [&](const distribution& source, const index_map& target) {
    gather_plan made(*call.group, source, target.sources_in(source), call.from);
    made.reserve(sizeof(T), call.from);
    return made;
  };
  relocation_.emplace(relocation{.inward = plan(*owners(), own),
                                 .outward = plan(inner, index_map(*owners())),
                                 .vector = own.spread(multigrid::index_split(finest.entries)
                                                          .resized(own.size(), call.group->size())
                                                          .allocate<T>(call))});
}

template <sparse_value T>
void amg_state<T>::refresh(located<place_group> group, const sharded_csr<T>& A) {
  const setup_call call{group, {.label = "refresh", .where = group.where()}};
  const std::string_view name = call.from.label;
  const eager_scope scope(internals::state(*group), name);
  collectively(owners(), [&] {
    const multigrid::local_pattern& fine = hierarchy_->fine();
    fine.indices.offsets.check_group(internals::state(*group), name, "the hierarchy");
    local_matrix matrix = ordered_rows_of(call, A);
    if ((matrix.rows.owners() == nullptr) != (owners() == nullptr)) {
      refuse(name,
             "only one of the matrix and the hierarchy is spread over processes; build a new "
             "hierarchy from this matrix");
    }
    if (owners_) {
      matrix.rows.owners()->check_same_processes(*owners_, name, "the matrix", "the hierarchy");
    }
    if (A.rows() != fine.rows.total()) {
      refuse(name, "the matrix has ", A.rows(), " rows and the hierarchy ", fine.rows.total(),
             "; build a new one");
    }
    matrix = with_one_map(call, std::move(matrix), fine.rows.owners(), hierarchy_->block_size());
    compute(call, std::move(matrix));
  });
}

template <sparse_value T>
void amg_state<T>::compute(const setup_call& call, local_matrix finest) {
  multigrid::hierarchy_values values = hierarchy_->compute(call, std::move(finest));
  amg_summary summary{.end = values.end, .has_float_levels = values.fits_float};
  for (const local_matrix& level : values.matrices) {
    summary.levels.push_back(
        {level.rows.total(), level.rows.sum(call, level.entries.values().size())});
  }
  if (!cycle_ || !cycle_->update(call, values)) {
    std::unique_ptr<multigrid::cycle> other = multigrid::make_cycle(call, std::move(values));
    agree(owners());  // All ranks keep the old one, or none does.
    cycle_.swap(other);
    if (other) {
      other->outdate_graphs();
    }
  }
  summary_ = std::move(summary);
  cycle_->wait();
}

template <sparse_value T>
void amg_state<T>::apply(const place_group& group, const sharded_array<T>& r, sharded_array<T>& z) {
  std::optional<eager_scope> scope;
  if (owners_) {
    for (const raw_array* vector : {&internals::raw(r), &internals::raw(std::as_const(z))}) {
      if (!vector->owners()) {
        refuse("amg", "the hierarchy is spread over processes, and a vector is not; make it with ",
               "make_vector");
      }
      vector->owners()->check_matches(*owners_, 1, "amg", "a vector", "the matrix's rows");
    }
    if (!owners_->streams().can_capture()) {
      scope.emplace(internals::state(group), "amg", blocking_transport_remedy);
    }
  }
  if (!relocation_) {
    cycle_->apply(group, r, z);
    return;
  }
  const origin from{.label = "amg"};
  sharded_array<T>& inner = relocation_->vector;
  relocation_->inward.run(internals::raw(r).local(), internals::raw(inner).local(), 1, from);
  cycle_->apply(group, inner, inner);
  relocation_->outward.run(internals::raw(inner).local(), internals::raw(z).local(), 1, from);
}

SHARDED_INSTANTIATE_CLASS(REAL, amg_state);

}  // namespace sharded::detail
