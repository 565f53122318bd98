#include "amg/hierarchy.hpp"

#include "amg/dense_inverse.hpp"
#include "amg/owners.hpp"
#include "sparse/algebra_steps.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace sharded::detail::multigrid {
namespace {

/// A float cycle disturbs a mode's energy by the square of its epsilon times the noise.
constexpr double most_noise_for_float = 1e10;

struct coarsening_rule {
  double strong_share;  ///< As `aggregate` takes it.
  double kept_part;     ///< As `prolongator_pattern` takes it.
};

// Where the usual rule gives small aggregates, as in thin layers of rock, the coarse matrices would
// outgrow the finest. The other makes them larger and P sparser.
constexpr coarsening_rule usual_rule{0.25, 0.07};
constexpr coarsening_rule sparing_rule{0.16, 0.13};
constexpr std::size_t least_usual_ratio = 6;

/// How near to singular a matrix is if it was assembled, or printed with all its digits.
double rounding_of(const csr_state& matrix) noexcept {
  return matrix.shape().value_type.size == sizeof(float) ? 0x1p-23 : 1e-13;
}

/// Nothing if it would have more than `most_nonzeros` in all processes.
std::optional<local_pattern> pattern_of_product(const setup_call& call, const local_matrix& left,
                                                const local_pattern& right,
                                                std::size_t most_nonzeros) {
  const local_matrix reached = with_rows(call, without_values(call, right), left.columns);
  const csr_pattern like = left.entries.indices();
  std::optional<csr_pattern> own = product_pattern(
      call.group, left.entries, reached.entries,
      {.boundaries = like.boundaries, .color = like.color}, most_nonzeros, call.from);
  if (left.rows.sum(call, own ? own->colinds.size() : most_nonzeros + 1) > most_nonzeros || !own) {
    return std::nullopt;
  }
  return local_pattern{std::move(*own), left.rows, reached.columns};
}

local_matrix multiply_on(const setup_call& call, const csr_pattern& pattern,
                         const local_matrix& left, local_matrix right) {
  right = with_rows(call, std::move(right), left.columns);
  return {product_on(call.group, pattern, left.entries, right.entries, call.from), left.rows,
          right.columns};
}

/// The next level, before it is scaled.
level galerkin_product(const setup_call& call, const level& fine, const coarsening& step,
                       const csr_pattern& product, const transfer_operators& next) {
  const std::size_t count = fine.mode_count;
  const index_map& own = next.restrictor.rows;
  local_matrix coarse =
      multiply_on(call, step.coarse, next.restrictor,
                  multiply_on(call, product, fine.local(), next.prolongator.share()));
  coarse = with_one_map(call, std::move(coarse), own.owners(), count);
  const index_split rows(coarse.entries);
  return {std::move(coarse.entries),
          coarse.rows,
          fine.is_symmetric,
          count,
          count,
          carry_over(call, next.modes, own, coarse.rows, rows, count),
          carry_over(call, next.noise, own, coarse.rows, rows)};
}

}  // namespace

std::variant<local_pattern, coarsening_end> hierarchy::extend(const setup_call& call,
                                                              const level& last) {
  coarsening_rule rule = usual_rule;
  aggregates groups = aggregate(call, last, rule.strong_share);
  if (groups.numbering.total() * last.mode_count * least_usual_ratio > last.rows.total()) {
    rule = sparing_rule;
    groups = aggregate(call, last, rule.strong_share);
  }
  const std::size_t coarse_rows = groups.numbering.total() * last.mode_count;
  if (coarse_rows == 0) {
    return coarsening_end::weakly_coupled;
  }
  if (coarse_rows > last.rows.total() * 4 / 5) {
    return coarsening_end::stalled;
  }
  const std::size_t count = groups.numbering.size();
  const std::vector<std::size_t> boundaries =
      index_split(last.matrix)
          .resized(count, count * last.mode_count < gathered_rows_ ? 1 : call.group->size())
          .boundaries(last.mode_count);

  // The budgets follow the finest matrix, with room for one that has fewer entries than modes.
  const std::size_t unit = std::max(fine_.rows.sum(call, fine_.indices.colinds.size()),
                                    4 * fine_.rows.total() * modes_.count) +
                           (dense_rows * dense_rows);
  std::size_t left = 2 * unit;
  for (const coarsening& step : steps_) {
    left -= step.coarse_nnz;
  }
  local_pattern prolongator = prolongator_pattern(call, last, groups, rule.kept_part);
  std::optional<local_pattern> product =
      pattern_of_product(call, last.local(), prolongator, 4 * unit);
  if (!product) {
    return coarsening_end::too_dense;
  }
  transfer_patterns transfers = add_restrictor(call, last, std::move(prolongator), boundaries);
  const std::optional<local_pattern> coarse =
      pattern_of_product(call, without_values(call, transfers.restrictor), *product, left);
  if (!coarse) {
    return coarsening_end::too_dense;
  }
  steps_.push_back({std::move(groups), std::move(transfers), coarse->indices,
                    last.rows.sum(call, coarse->indices.colinds.size())});
  return std::move(*product);
}

std::optional<local_pattern> hierarchy::prepare_step(const setup_call& call, const level& last,
                                                     std::size_t depth) {
  if (depth < steps_.size()) {
    return pattern_of_product(call, last.local(), steps_[depth].transfers.prolongator,
                              std::numeric_limits<std::size_t>::max());
  }
  if (!end_) {
    std::variant<local_pattern, coarsening_end> outcome = extend(call, last);
    if (auto* const product = std::get_if<local_pattern>(&outcome)) {
      return std::move(*product);
    }
    end_ = std::get<coarsening_end>(outcome);
  }
  return std::nullopt;
}

hierarchy_values hierarchy::compute(const setup_call& call, local_matrix matrix) {
  const double rounding = rounding_of(matrix.entries);
  fine_level fine = scale_fine_level(call, std::move(matrix), fine_, modes_);
  hierarchy_values values{.scales = std::move(fine.scales),
                          .is_symmetric = fine.scaled.is_symmetric};
  std::optional<level> last(std::move(fine.scaled));
  double noise = 1;
  for (std::size_t depth = 0;; ++depth) {
    if (last->rows.total() <= dense_rows) {
      dense_inverse inverse = invert(call, *last, rounding);
      values.inverse = std::move(inverse.entries);
      for (const double of_process : last->rows.all_gather(call, inverse.noise)) {
        noise = std::max(noise, of_process);
      }
      break;
    }
    if (fine.has_zero_diagonal) {
      values.end = coarsening_end::zero_diagonal;
      break;
    }
    isolate_dominant_rows(call, *last);
    const std::optional<local_pattern> product = prepare_step(call, *last, depth);
    if (!product) {
      values.end = end_.value_or(coarsening_end::too_dense);
      break;
    }
    const coarsening& step = steps_[depth];
    transfer_operators next = make_transfers(call, *last, step.groups, step.transfers);
    level coarse = galerkin_product(call, *last, step, product->indices, next);
    const std::optional<sharded_array<double>> scales = scale_coarse_level(call, coarse, rounding);
    if (!scales) {
      values.end = coarsening_end::indefinite;
      break;
    }
    const index_split like(coarse.matrix);
    scale_matrix(call, next.prolongator.entries, scaled_side::columns,
                 carry_over(call, *scales, coarse.rows, next.prolongator.columns, like));
    scale_matrix(call, next.restrictor.entries, scaled_side::rows,
                 scales->slice(coarse.rows.own().first, coarse.rows.own().last));
    noise = std::max(noise, greatest_of(call, coarse.rows, coarse.noise));
    values.prolongators.push_back(std::move(next.prolongator));
    values.restrictors.push_back(std::move(next.restrictor));
    values.matrices.push_back(last->local());
    last.emplace(std::move(coarse));
  }
  values.matrices.push_back(last->local());
  values.fits_float = !fine.has_wide_scales && noise <= most_noise_for_float;
  return values;
}

}  // namespace sharded::detail::multigrid
