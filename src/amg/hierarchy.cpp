#include "amg/hierarchy.hpp"

#include <sharded/algorithm/min_max.hpp>

#include "amg/dense_inverse.hpp"
#include "sparse/algebra_steps.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace sharded::detail::multigrid {
namespace {

/// A level of no more rows is inverted.
constexpr std::size_t dense_rows = 200;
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

std::optional<csr_pattern> pattern_of_product(const setup_call& call, const level& fine,
                                              const csr_pattern& prolongator,
                                              std::size_t most_nonzeros) {
  return product_pattern(call.group, fine.matrix, without_values(call, prolongator),
                         {.boundaries = prolongator.boundaries, .color = prolongator.color},
                         most_nonzeros, call.from);
}

}  // namespace

std::variant<csr_pattern, coarsening_end> hierarchy::extend(const setup_call& call,
                                                            const level& last) {
  coarsening_rule rule = usual_rule;
  aggregates groups = aggregate(call, last, rule.strong_share);
  if (groups.count * last.mode_count * least_usual_ratio > last.matrix.shape().rows) {
    rule = sparing_rule;
    groups = aggregate(call, last, rule.strong_share);
  }
  const std::size_t coarse_rows = groups.count * last.mode_count;
  if (coarse_rows == 0) {
    return coarsening_end::weakly_coupled;
  }
  const index_split rows(last.matrix);
  if (coarse_rows > rows.size() * 4 / 5) {
    return coarsening_end::stalled;
  }
  const csr_options like_coarse{
      .boundaries =
          rows.resized(groups.count, coarse_rows < gathered_rows_ ? 1 : call.group->size())
              .boundaries(last.mode_count),
      .color = fine_.color};

  // The budgets follow the finest matrix, with room for one that has fewer entries than modes.
  const std::size_t unit =
      std::max(fine_.colinds.size(), 4 * fine_.rows * modes_.count) + (dense_rows * dense_rows);
  std::size_t left = 2 * unit;
  for (const coarsening& step : steps_) {
    left -= step.coarse.colinds.size();
  }
  csr_pattern prolongator = prolongator_pattern(call, last, groups, rule.kept_part);
  std::optional<csr_pattern> product = pattern_of_product(call, last, prolongator, 4 * unit);
  if (!product) {
    return coarsening_end::too_dense;
  }
  csr_pattern restrictor = transposed_pattern(call, prolongator, like_coarse.boundaries);
  std::optional<csr_pattern> coarse =
      product_pattern(call.group, without_values(call, restrictor), without_values(call, *product),
                      like_coarse, left, call.from);
  if (!coarse) {
    return coarsening_end::too_dense;
  }
  steps_.push_back(
      {std::move(groups), {std::move(prolongator), std::move(restrictor)}, std::move(*coarse)});
  return std::move(*product);
}

std::optional<csr_pattern> hierarchy::prepare_step(const setup_call& call, const level& last,
                                                   std::size_t depth) {
  if (depth < steps_.size()) {
    return pattern_of_product(call, last, steps_[depth].transfers.prolongator,
                              std::numeric_limits<std::size_t>::max());
  }
  if (!end_) {
    std::variant<csr_pattern, coarsening_end> outcome = extend(call, last);
    if (auto* const product = std::get_if<csr_pattern>(&outcome)) {
      return std::move(*product);
    }
    end_ = std::get<coarsening_end>(outcome);
  }
  return std::nullopt;
}

hierarchy_values hierarchy::compute(const setup_call& call, const csr_state& matrix) {
  const double rounding = rounding_of(matrix);
  fine_level fine = scale_fine_level(call, matrix, fine_, modes_);
  hierarchy_values values{.scales = std::move(fine.scales),
                          .is_symmetric = fine.scaled.is_symmetric};
  std::optional<level> last(std::move(fine.scaled));
  double noise = 1;
  for (std::size_t depth = 0;; ++depth) {
    if (last->matrix.shape().rows <= dense_rows) {
      dense_inverse inverse = invert(call, *last, rounding);
      values.inverse = std::move(inverse.entries);
      noise = std::max(noise, inverse.noise);
      break;
    }
    if (fine.has_zero_diagonal) {
      values.end = coarsening_end::zero_diagonal;
      break;
    }
    isolate_dominant_rows(call, *last);
    const std::optional<csr_pattern> product = prepare_step(call, *last, depth);
    if (!product) {
      values.end = end_.value_or(coarsening_end::too_dense);
      break;
    }
    const coarsening& step = steps_[depth];
    transfer_operators next = make_transfers(call, *last, step.groups, step.transfers);
    level coarse{
        product_on(call.group, step.coarse, next.restrictor,
                   product_on(call.group, *product, last->matrix, next.prolongator, call.from),
                   call.from),
        last->is_symmetric,
        modes_.count,
        modes_.count,
        std::move(next.modes),
        std::move(next.noise)};
    const std::optional<sharded_array<double>> scales = scale_coarse_level(call, coarse, rounding);
    if (!scales) {
      values.end = coarsening_end::indefinite;
      break;
    }
    scale_matrix(call, next.prolongator, scaled_side::columns, *scales);
    scale_matrix(call, next.restrictor, scaled_side::rows, *scales);
    noise = std::max(noise, max(call.group, coarse.noise));
    values.prolongators.push_back(std::move(next.prolongator));
    values.restrictors.push_back(std::move(next.restrictor));
    values.matrices.push_back(std::move(last->matrix));
    last.emplace(std::move(coarse));
  }
  values.matrices.push_back(std::move(last->matrix));
  values.fits_float = !fine.has_wide_scales && noise <= most_noise_for_float;
  return values;
}

}  // namespace sharded::detail::multigrid
