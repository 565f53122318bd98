#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/reduce.hpp>
#include <sharded/algorithm/scan.hpp>
#include <sharded/sparse/algebra.hpp>

#include "array/buffer.hpp"
#include "core/element_types.hpp"
#include "runtime/capture.hpp"
#include "sparse/algebra_steps.hpp"
#include "sparse/assembly.hpp"
#include "sparse/building.hpp"
#include "sparse/distributed_algebra.hpp"
#include "sparse/row_merge.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

// Products and sums of matrices: count each row's columns, scan the counts, write the columns, and
// add the values. A refresh is the last step alone. row_merge.hpp has the kernels.
namespace sharded {
namespace detail {

/// What a product or a sum keeps of its operands.
struct derivation {
  struct operand {
    std::shared_ptr<const pattern_token> pattern;
    std::unique_ptr<csr_state> merged;  ///< Stands in for a matrix whose rows do not ascend.
    row_table table{};
    std::uint64_t revision = 0;  ///< Of the matrix that `table` describes.
  };

  bool is_sum;
  std::array<operand, 2> operands;
};

namespace {

using matrix_pair = std::array<const csr_state*, 2>;

/// The operands of one call, ready for its kernels.
class merge_call {
 public:
  merge_call(const place_group& group, derivation& kept, matrix_pair given, const origin& from)
      : group_(&group), kept_(&kept), used_(given), from_(from) {
    for (std::size_t k = 0; k < used_.size(); ++k) {
      derivation::operand& operand = kept.operands[k];
      used_[k] = operand.merged ? operand.merged.get() : given[k];
      if (operand.revision != used_[k]->revision()) {
        const eager_scope scope(internals::state(group), from.label,
                                "an operand has been repartitioned or rebalanced, so make this "
                                "call once before the capture");
        operand.table = row_table(*used_[k], from);
        operand.revision = used_[k]->revision();
      }
    }
  }

  [[nodiscard]] const csr_state& left() const noexcept { return *used_[0]; }
  [[nodiscard]] const csr_state& right() const noexcept { return *used_[1]; }
  [[nodiscard]] batch new_batch() const { return {internals::state(*group_), from_}; }

  [[nodiscard]] teams::merge_operands operands() const {
    return {kept_->operands[0].table.rows(), kept_->operands[1].table.rows(), kept_->is_sum};
  }

  /// The lanes that the terms of a row keep busy, if each is spread over them.
  [[nodiscard]] std::size_t lanes_for_entries() const { return mean_length(right()); }

  /// Many short terms are added faster by few lanes, whose fast memory must still hold most rows.
  [[nodiscard]] std::size_t lanes_for_values(const csr_state& result) const {
    const std::size_t entries = lanes_for_entries();
    const std::size_t terms = kept_->is_sum ? 2 : mean_length(left());
    const std::size_t busy = entries <= 10 && entries < terms ? 4 : entries;
    return std::max({busy, mean_length(result) / 10, spare_lanes()});
  }

  /// Fewer terms than this are merged, with a lane for one or two.
  [[nodiscard]] std::size_t lanes_for_pattern() const {
    constexpr std::size_t few_terms = 56;
    const std::size_t terms = mean_length(left());
    return std::max(spare_lanes(), kept_->is_sum || terms >= few_terms
                                       ? lanes_for_entries()
                                       : std::max(terms * 3 / 4, lanes_for_entries() / 2));
  }

  /// Adds `count` teams on a shard's stream, which may read the indices of both operands.
  template <class Job>
  step& add_teams(batch& work, const shard_matrix& shard, std::size_t count, std::size_t lanes,
                  const Job& job) const {
    step& task =
        work.add(shard.home, make_entries(teams::for_each_with_team<Job>{
                                 count, lanes, shard.nnz * (lanes_for_entries() + 1), job}));
    for (std::size_t k = 0; k < used_.size(); ++k) {
      kept_->operands[k].table.declare_indices(task, *used_[k]);
    }
    return task;
  }

 private:
  /// Where the rows are too few to fill a GPU, more lanes cost nothing and hold longer rows.
  [[nodiscard]] std::size_t spare_lanes() const {
    constexpr std::size_t threads = std::size_t{1} << 19U;
    return threads / std::max<std::size_t>(left().shape().rows, 1);
  }

  [[nodiscard]] static std::size_t mean_length(const csr_state& matrix) {
    return ceil_div(matrix.values().size(), std::max<std::size_t>(matrix.shape().rows, 1));
  }

  const place_group* group_;
  derivation* kept_;
  matrix_pair used_;
  origin from_;
};

/// From the first counts: at least how many entries there are, how many rows are still to be
/// counted, and at most how many are too long for some team.
struct summarize_counts {
  SHARDED_FN std::array<std::int64_t, 3> operator()(std::int64_t count) const {
    return {count < 0 ? -count : count, count < 0 ? 1 : 0,
            count < 0 || count > teams::least_capacity ? 1 : 0};
  }
};

/// One pass over the pattern, by the shards of `by`: the left operand to count, or the result.
class pattern_pass {
 public:
  /// `counts` is null in the second pass.
  pattern_pass(const merge_call& call, const csr_state& by, const region* counts) noexcept
      : call_(&call), by_(&by), counts_(counts) {}

  void find_short_rows() const {
    for_each_shard([&](batch& work, const shard_matrix& shard) {
      const teams::short_row_pattern job{call_->operands(), output_of(shard)};
      declare(call_->add_teams(work, shard, shard.rows, call_->lanes_for_pattern(), job), shard,
              access_mode::write);
    });
  }

  /// There are at most `count` of them.
  void find_long_rows(std::size_t count, const origin& from) const {
    constexpr std::size_t window_groups = 1024;
    constexpr std::size_t most_words = std::size_t{1} << 23U;
    constexpr std::size_t most_workers = 4096;
    if (count == 0) {
      return;
    }
    const std::size_t groups = std::min(
        window_groups, ceil_div(call_->right().shape().cols, teams::bitmap_pattern::group_columns));
    const std::size_t words = groups * teams::bitmap_pattern::group_words;
    std::vector<buffer<std::uint32_t>> bitmaps;
    for_each_shard([&](batch& work, const shard_matrix& shard) {
      // A worker also looks at the rows that it leaves alone, so many rows need many workers.
      const std::size_t workers = std::min(
          {std::max(count, shard.rows / 8192), shard.rows, most_words / words, most_workers});
      const buffer<std::uint32_t>& memory = bitmaps.emplace_back(shard.home, workers * words, from);
      const teams::bitmap_pattern job{call_->operands(), output_of(shard), shard.rows,
                                      workers,           memory.data(),    groups};
      declare(call_->add_teams(work, shard, workers, call_->lanes_for_pattern(), job)
                  .writes(memory.memory()),
              shard, access_mode::update);
    });
  }

 private:
  template <class AddStep>
  void for_each_shard(const AddStep& add_step) const {
    batch work = call_->new_batch();
    for (std::size_t i = 0; i < by_->shard_count(); ++i) {
      if (const shard_matrix shard = by_->shard(i); shard.rows != 0) {
        add_step(work, shard);
      }
    }
    work.run(blocking::no);
  }

  [[nodiscard]] region counts_of(const shard_matrix& shard) const noexcept {
    return counts_->part(shard.first_row * sizeof(std::int64_t), shard.rows * sizeof(std::int64_t));
  }

  [[nodiscard]] teams::pattern_output output_of(const shard_matrix& shard) const noexcept {
    if (counts_ != nullptr) {
      return {shard.first_row, counts_of(shard).as<std::int64_t>(), nullptr, nullptr};
    }
    return {shard.first_row, nullptr, shard.offsets.as<const std::int32_t>(),
            shard.colinds.as<std::int32_t>()};
  }

  void declare(step& task, const shard_matrix& shard, access_mode mode) const {
    if (counts_ != nullptr) {
      task.uses(counts_of(shard), mode);
    } else {
      task.reads(shard.offsets).uses(shard.colinds, mode);
    }
  }

  const merge_call* call_;
  const csr_state* by_;
  const region* counts_;
};

/// Null if it would have more than `most_nonzeros`.
std::unique_ptr<csr_state> find_pattern(
    located<place_group> group, const merge_call& call, element_type value_type,
    const csr_options& options, const origin& from,
    std::size_t most_nonzeros = std::numeric_limits<std::size_t>::max()) {
  const std::size_t rows = call.left().shape().rows;
  sharded_array<std::int64_t> offsets = allocate_offsets(group, rows, options);
  fill(group, offsets.slice(rows, rows + 1), 0, blocking::no);
  const pattern_pass counting(call, call.left(), &internals::raw(offsets).at(0).memory);
  counting.find_short_rows();
  const auto [least_nnz, uncounted, long_rows] =
      transform_sums(group, zip(reads(offsets)), summarize_counts{});
  if (std::cmp_greater(least_nnz, most_nonzeros)) {
    return nullptr;
  }
  if (static_cast<std::size_t>(least_nnz) > group->size() * max_sparse_index) {
    fail(error_code::too_large, from.label, "the result has at least ", least_nnz,
         " nonzeros, and each of the ", group->size(), " places holds at most ", max_sparse_index,
         "; use more places");
  }
  counting.find_long_rows(static_cast<std::size_t>(uncounted), from);
  exclusive_sum(group, offsets, 0, blocking::no);
  if (uncounted != 0 &&
      std::cmp_greater(offsets.slice(rows, rows + 1).to_host(from.where).front(), most_nonzeros)) {
    return nullptr;
  }
  auto result = make_csr_state_on_places(*group, call.right().shape().cols, offsets, value_type,
                                         options, from);
  const pattern_pass writing(call, *result, nullptr);
  writing.find_short_rows();
  writing.find_long_rows(static_cast<std::size_t>(long_rows), from);
  return result;
}

/// What the terms of a sum are multiplied by.
template <sparse_value T>
using sum_factors = std::array<coefficient<T>, 2>;

/// `scalars` is the memory of the factors.
template <sparse_value T>
void add_up_terms(const merge_call& call, sum_factors<T> factors, std::span<const region> scalars,
                  const csr_state& result, blocking mode) {
  batch work = call.new_batch();
  for (std::size_t i = 0; i < result.shard_count(); ++i) {
    if (const shard_matrix shard = result.shard(i); shard.nnz != 0) {
      const teams::merged_values<T> job{call.operands(),
                                        internals::state(factors[0]),
                                        internals::state(factors[1]),
                                        shard.first_row,
                                        shard.offsets.as<const std::int32_t>(),
                                        shard.colinds.as<const std::int32_t>(),
                                        shard.values.as<T>()};
      step& task = call.add_teams(work, shard, shard.rows, call.lanes_for_values(result), job);
      row_table::declare_values(task, call.left());
      row_table::declare_values(task, call.right());
      task.uses(scalars, access_mode::read)
          .reads(shard.offsets)
          .reads(shard.colinds)
          .writes(shard.values);
    }
  }
  work.run(mode);
}

template <sparse_value T>
void write_merged_values(const place_group& group, matrix_pair given, sum_factors<T> factors,
                         const csr_state& result, blocking mode, const origin& from) {
  const eager_scope scope(internals::state(group), from.label, mode);
  std::vector<region> scalars;
  for (const coefficient<T>& factor : factors) {
    if (const raw_array* const scalar = internals::raw(factor)) {
      scalar->check_group(internals::state(group), from.label, "a coefficient");
      scalars.push_back(scalar->at(0).memory);
    }
  }
  const merge_call call(group, *result.derived(), given, from);
  for (std::size_t k = 0; k < given.size(); ++k) {
    if (const csr_state* const merged = result.derived()->operands[k].merged.get()) {
      set_values_from_places<T>(*merged, given[k]->values(), blocking::no, from);
    }
  }
  add_up_terms<T>(call, factors, scalars, result, mode);
}

derivation::operand keep_operand(located<place_group> group, const csr_state& matrix,
                                 const origin& from) {
  for (std::size_t i = 0; i < matrix.shard_count(); ++i) {
    if (!matrix.columns_verified(i)) {
      matrix.verify_columns(i, from);
    }
  }
  matrix.learn_order(from);
  return {.pattern = matrix.pattern(),
          .merged = matrix.columns_distinct()
                        ? nullptr
                        : merged_pattern(group, matrix, {.color = matrix.shape().color}, from)};
}

template <sparse_value T>
matrix_pair states_of(const place_group& group, const sharded_csr<T>& A, const sharded_csr<T>& B,
                      std::string_view call) {
  const matrix_pair states{&internals::state(A), &internals::state(B)};
  for (const csr_state* matrix : states) {
    static_cast<void>(matrix->checked_group(group, call));
  }
  return states;
}

template <sparse_value T>
distributed_formula<T> formula_of(bool is_sum, const sharded_csr<T>& A, const sharded_csr<T>& B,
                                  sum_factors<T> factors) {
  return is_sum ? distributed_formula<T>::sum(factors[0], A, factors[1], B)
                : distributed_formula<T>::product(A, B);
}

template <sparse_value T>
sharded_csr<T> derive(located<place_group> group, bool is_sum, const sharded_csr<T>& A,
                      const sharded_csr<T>& B, sum_factors<T> factors, const csr_options& options) {
  const origin from{.label = is_sum ? "add" : "spgemm", .where = group.where()};
  if (is_sum ? A.rows() != B.rows() || A.cols() != B.cols() : A.cols() != B.rows()) {
    refuse(from.label, "A is ", A.rows(), " x ", A.cols(), " and B is ", B.rows(), " x ", B.cols(),
           is_sum ? "; they must have the same shape" : "; B needs a row for each column of A");
  }
  if (any_is_distributed(A, B)) {
    return formula_of(is_sum, A, B, factors).evaluate(group, options);
  }
  const matrix_pair given = states_of(*group, A, B, from.label);
  const eager_scope scope(internals::state(*group), from.label);
  auto kept = std::make_shared<derivation>();
  kept->is_sum = is_sum;
  for (std::size_t k = 0; k < given.size(); ++k) {
    kept->operands[k] = keep_operand(group, *given[k], from);
  }
  auto result = find_pattern(group, merge_call(*group, *kept, given, from), element_type::of<T>(),
                             options, from);
  result->set_derived(std::move(kept));
  write_merged_values<T>(*group, given, factors, *result, blocking::yes, from);
  return internals::make<sharded_csr<T>>(std::move(result));
}

template <sparse_value T>
void refresh_derived(located<place_group> group, bool is_sum, const sharded_csr<T>& A,
                     const sharded_csr<T>& B, sum_factors<T> factors, sharded_csr<T>& result,
                     blocking mode) {
  const origin from{.label = is_sum ? "refresh_add" : "refresh_spgemm", .where = group.where()};
  if (any_is_distributed(A, B, result)) {
    formula_of(is_sum, A, B, factors).refresh({group, from}, result);
    return;
  }
  const matrix_pair given = states_of(*group, A, B, from.label);
  const derivation* const kept = internals::state(result).derived();
  if (kept == nullptr || kept->is_sum != is_sum ||
      kept->operands[0].pattern != given[0]->pattern() ||
      kept->operands[1].pattern != given[1]->pattern()) {
    refuse(from.label, "the result matrix was not made from the other two, in this order, by ",
           is_sum ? "add" : "spgemm",
           ", or drop_plans has since been called on one of them; make it again");
  }
  write_merged_values<T>(*group, given, factors, internals::state(result), mode, from);
}

}  // namespace

std::optional<csr_pattern> product_pattern(located<place_group> group, const csr_state& left,
                                           const csr_state& right, const csr_options& options,
                                           std::size_t most_nonzeros, const origin& from) {
  derivation kept{.is_sum = false, .operands = {}};
  const std::unique_ptr<csr_state> found =
      find_pattern(group, merge_call(*group, kept, {&left, &right}, from),
                   element_type::of<std::byte>(), options, from, most_nonzeros);
  return found ? std::optional(found->indices()) : std::nullopt;
}

csr_state product_on(located<place_group> group, const csr_pattern& pattern, const csr_state& left,
                     const csr_state& right, const origin& from) {
  derivation kept{.is_sum = false, .operands = {}};
  csr_state result(pattern, element_type::of<double>(), from);
  add_up_terms<double>(merge_call(*group, kept, {&left, &right}, from), {1.0, 1.0}, {}, result,
                       blocking::no);
  return result;
}

}  // namespace detail

template <sparse_value T>
sharded_csr<T> spgemm(located<place_group> group, const sharded_csr<T>& A, const sharded_csr<T>& B,
                      const csr_options& options) {
  return detail::derive<T>(group, false, A, B, {T{1}, T{1}}, options);
}

template <sparse_value T>
void refresh_spgemm(located<place_group> group, const sharded_csr<T>& A, const sharded_csr<T>& B,
                    sharded_csr<T>& C, blocking mode) {
  detail::refresh_derived<T>(group, false, A, B, {T{1}, T{1}}, C, mode);
}

template <sparse_value T>
sharded_csr<T> add(located<place_group> group, std::type_identity_t<coefficient<T>> alpha,
                   const sharded_csr<T>& A, std::type_identity_t<coefficient<T>> beta,
                   const sharded_csr<T>& B, const csr_options& options) {
  return detail::derive<T>(group, true, A, B, {alpha, beta}, options);
}

template <sparse_value T>
void refresh_add(located<place_group> group, std::type_identity_t<coefficient<T>> alpha,
                 const sharded_csr<T>& A, std::type_identity_t<coefficient<T>> beta,
                 const sharded_csr<T>& B, sharded_csr<T>& sum, blocking mode) {
  detail::refresh_derived<T>(group, true, A, B, {alpha, beta}, sum, mode);
}

SHARDED_INSTANTIATE(REAL, spgemm);
SHARDED_INSTANTIATE(REAL, refresh_spgemm);
SHARDED_INSTANTIATE(REAL, add);
SHARDED_INSTANTIATE(REAL, refresh_add);

}  // namespace sharded
