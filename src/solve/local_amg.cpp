// Multigrid for a matrix of one process: checks what the caller gave, and keeps the hierarchy.

#include <sharded/algorithm/pointwise.hpp>
#include <sharded/algorithm/sum.hpp>
#include <sharded/detail/core/checks.hpp>
#include <sharded/sparse/algebra.hpp>

#include "core/element_types.hpp"
#include "runtime/capture.hpp"
#include "solve/amg_state.hpp"

#include <cmath>
#include <optional>
#include <utility>

namespace sharded::detail {
namespace {

/// A matrix whose rows ascend: the given one, or else a copy with its repeats merged.
template <sparse_value T>
class ordered_matrix {
 public:
  ordered_matrix(const multigrid::setup_call& call, const sharded_csr<T>& given)
      : state_(&internals::state(given)) {
    static_cast<void>(state_->checked_group(*call.group, call.from.label));
    if (given.rows() != given.cols()) {
      refuse(call.from.label, "the matrix is ", given.rows(), " x ", given.cols(),
             "; it must be square");
    }
    for (std::size_t i = 0; i < state_->shard_count(); ++i) {
      if (!state_->columns_verified(i)) {
        state_->verify_columns(i, call.from);
      }
    }
    state_->learn_order(call.from);
    if (!state_->columns_distinct()) {
      merged_ = sum_duplicates(call.group, given, {.color = state_->shape().color});
      state_ = &internals::state(*merged_);
    }
  }

  [[nodiscard]] const csr_state& state() const noexcept { return *state_; }

  [[nodiscard]] csr_pattern copy_of_pattern(const origin& from) const {
    csr_pattern pattern = state_->indices();
    for (raw_array* const array : {&pattern.offsets, &pattern.colinds}) {
      raw_array own = raw_array::allocate(array->layout(), array->type(), backing::separate, from);
      copy_between(*array, own, blocking::no, from);
      *array = std::move(own);
    }
    return pattern;
  }

 private:
  const csr_state* state_;
  std::optional<sharded_csr<T>> merged_;
};

template <sparse_value T>
multigrid::given_modes place_modes(const multigrid::setup_call& call, const csr_state& matrix,
                                   const amg_options<T>& options) {
  const std::string_view name = call.from.label;
  const std::size_t rows = matrix.shape().rows;
  const std::size_t block_size = options.block_size;
  if (block_size == 0 || block_size > max_block_size || rows % block_size != 0) {
    refuse(name, "the block size is ", block_size, "; it must be from 1 to ", max_block_size,
           ", and divide the ", rows, " rows");
  }
  if (options.near_null_space.empty() || rows == 0) {
    const std::size_t size = block_size != 1 ? block_size : apparent_block_size(call, matrix);
    return {size, size, std::nullopt};
  }
  const auto* const on_host =
      std::get_if<std::vector<T>>(&internals::state(options.near_null_space));
  const auto* const on_places = std::get_if<raw_array>(&internals::state(options.near_null_space));
  const std::size_t size = on_host != nullptr ? on_host->size() : on_places->size();
  if (size == 0 || size % rows != 0 || size / rows > max_block_size) {
    refuse(name, "the near-null space has ", size, " numbers and the matrix ", rows,
           " rows; give from 1 to ", max_block_size, " for each row");
  }
  const multigrid::index_split split(matrix);
  sharded_array<T> given = split.allocate<T>(call, size / rows);
  if (on_host != nullptr) {
    given.copy_from_host(*on_host, blocking::yes, call.from.where);
  } else {
    on_places->check_group(internals::state(*call.group), name, "the near-null space");
    copy_between(*on_places, internals::raw(given), blocking::no, call.from);
  }
  if (!std::isfinite(norm2(call.group, given))) {
    refuse(name, "the near-null space holds a NaN or an infinity");
  }
  if constexpr (std::same_as<T, double>) {
    return {block_size, size / rows, std::move(given)};
  } else {
    sharded_array<double> widened = split.allocate<double>(call, size / rows);
    convert(call.group, given, widened, blocking::no);
    return {block_size, size / rows, std::move(widened)};
  }
}

template <sparse_value T>
class local_amg final : public amg_state<T> {
 public:
  local_amg(located<place_group> group, const sharded_csr<T>& A, const amg_options<T>& options) {
    const multigrid::setup_call call{group, {.label = "amg", .where = group.where()}};
    const eager_scope scope(internals::state(*group), call.from.label);
    const ordered_matrix<T> matrix(call, A);
    multigrid::given_modes modes = place_modes(call, matrix.state(), options);
    hierarchy_.emplace(matrix.copy_of_pattern(call.from), std::move(modes));
    compute(call, matrix.state());
  }

  void refresh(located<place_group> group, const sharded_csr<T>& A) override {
    const multigrid::setup_call call{group, {.label = "refresh", .where = group.where()}};
    const eager_scope scope(internals::state(*group), call.from.label);
    const csr_pattern& pattern = hierarchy_->fine();
    pattern.offsets.check_group(internals::state(*group), call.from.label, "the hierarchy");
    const ordered_matrix<T> matrix(call, A);
    if (A.rows() != pattern.rows) {
      refuse(call.from.label, "the matrix has ", A.rows(), " rows and the hierarchy ", pattern.rows,
             "; build a new one");
    }
    compute(call, matrix.state());
  }

  void apply(const place_group& group, const sharded_array<T>& r, sharded_array<T>& z) override {
    cycle_->apply(group, r, z);
  }

  [[nodiscard]] const amg_summary& summary() const noexcept override { return summary_; }

  [[nodiscard]] host_csr<double> download(std::size_t level,
                                          multigrid::level_part part) const override {
    return cycle_->download(level, part);
  }

 private:
  void compute(const multigrid::setup_call& call, const csr_state& matrix) {
    multigrid::hierarchy_values values = hierarchy_->compute(call, matrix);
    amg_summary summary{.end = values.end, .has_float_levels = values.fits_float};
    for (const csr_state& level : values.matrices) {
      summary.levels.push_back({level.shape().rows, level.values().size()});
    }
    if (!cycle_ || !cycle_->update(call, values)) {
      const std::unique_ptr<multigrid::cycle> old =
          std::exchange(cycle_, multigrid::make_cycle(call, std::move(values)));
      if (old) {
        old->outdate_graphs();
      }
    }
    summary_ = std::move(summary);
    cycle_->wait();
  }

  std::optional<multigrid::hierarchy> hierarchy_;
  std::unique_ptr<multigrid::cycle> cycle_;
  amg_summary summary_;
};

}  // namespace

template <sparse_value T>
std::unique_ptr<amg_state<T>> make_local_amg(located<place_group> group, const sharded_csr<T>& A,
                                             const amg_options<T>& options) {
  return std::make_unique<local_amg<T>>(group, A, options);
}

SHARDED_INSTANTIATE(REAL, make_local_amg);

}  // namespace sharded::detail
