#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/for_each.hpp>
#include <sharded/algorithm/min_max.hpp>
#include <sharded/algorithm/sums_then.hpp>
#include <sharded/solve/cg_recurrence.hpp>

#include <array>
#include <variant>

namespace sharded::detail {
namespace {

/// y + a x
template <sparse_value T>
SHARDED_FN T add_multiple(T y, T a, T x) {
  return add_rounded(y, multiply_rounded(a, x));
}

struct invert {
  template <sparse_value T>
  SHARDED_FN void operator()(T& value) const {
    value = T{1} / value;
  }
};

/// x += step p, and p = z + beta p.
struct turn {
  template <sparse_value T>
  SHARDED_FN void operator()(T& x, T& p, T step, T beta, T z) const {
    x = add_multiple(x, step, p);
    p = add_multiple(z, beta, p);
  }
  template <sparse_value T>
  SHARDED_FN void operator()(T& x, T& p, T step, T beta, T r, T inverse_diagonal) const {
    (*this)(x, p, step, beta, multiply_rounded(inverse_diagonal, r));
  }
};

struct curvature_term {
  template <sparse_value T>
  SHARDED_FN std::array<T, 1> operator()(T p, T q) const {
    return {multiply_rounded(p, q)};
  }
};

/// The terms of r·r and r·z, after r -= alpha q where those are given.
struct residual_terms {
  template <sparse_value T>
  SHARDED_FN std::array<T, 2> operator()(T r, T z) const {
    return {multiply_rounded(r, r), multiply_rounded(r, z)};
  }
  template <sparse_value T>
  SHARDED_FN std::array<T, 2> operator()(T& r, T alpha, T q) const {
    r = add_multiple(r, -alpha, q);
    return (*this)(r, r);
  }
  template <sparse_value T>
  SHARDED_FN std::array<T, 2> operator()(T& r, T alpha, T q, T inverse_diagonal) const {
    r = add_multiple(r, -alpha, q);
    return (*this)(r, multiply_rounded(inverse_diagonal, r));
  }
};

template <sparse_value T>
sharded_array<T> make_vector(located<place_group> group, const linear_operator<T>& A,
                             backing kind) {
  return kind == backing::contiguous ? sharded_array<T>::allocate_contiguous(group, A.layout())
                                     : sharded_array<T>::allocate(group, A.layout());
}

template <sparse_value T>
preconditioner_function<T> custom_of(const cg_options<T>& options) {
  const auto* const function = std::get_if<preconditioner_function<T>>(&options.preconditioner);
  return function != nullptr ? *function : nullptr;
}

}  // namespace

template <sparse_value T>
cg_recurrence<T>::cg_recurrence(located<place_group> group, const linear_operator<T>& A,
                                const cg_options<T>& options)
    : custom_(custom_of(options)),
      is_jacobi_(!custom_ && std::get<preconditioner_kind>(options.preconditioner) ==
                                 preconditioner_kind::jacobi),
      x_(make_vector(group, A, backing::separate)),
      r_(make_vector(group, A, custom_ ? backing::contiguous : backing::separate)),
      p_(make_vector(group, A, backing::contiguous)),
      q_(make_vector(group, A, A.output_backing())),
      z_(custom_ ? make_vector(group, A, backing::contiguous) : sharded_array<T>()),
      inverse_diagonal_(is_jacobi_ ? make_vector(group, A, A.output_backing())
                                   : sharded_array<T>()),
      state_(group),
      alpha_(group),
      step_(group),
      beta_(group),
      stop_(group) {}

template <sparse_value T>
std::optional<stop_reason> cg_recurrence<T>::set_up(located<place_group> group,
                                                    const linear_operator<T>& A) {
  if (!is_jacobi_) {
    return std::nullopt;
  }
  A.diagonal(group, inverse_diagonal_);
  T least = 0;
  A.combine([&] { least = sharded::min(group, inverse_diagonal_); });
  for_each(group, zip(updates(inverse_diagonal_)), invert{}, blocking::no);
  if (least <= 0) {
    return least == 0 ? stop_reason::zero_diagonal : stop_reason::indefinite;
  }
  return std::nullopt;
}

template <sparse_value T>
void cg_recurrence<T>::start(located<place_group> group, const linear_operator<T>& A,
                             const sharded_array<T>& b, T scale, cg_state<T> state,
                             sharded_array<cg_record> record) {
  state_.set(state, group.where());
  alpha_.set(scale, group.where());
  step_.set(0, group.where());
  stop_.lower(group.where());
  axpby(group, scale, b, T{0}, r_, blocking::no);
  // With a zero step and a zero beta, the first iteration will ignore this p.
  copy(group, x_, p_, blocking::no);
  A.apply(group, p_, q_);
  descend(group, A, {.is_start = true}, record);
}

template <sparse_value T>
void cg_recurrence<T>::iterate(located<place_group> group, const linear_operator<T>& A,
                               sharded_array<cg_record> record) {
  const auto turn_towards = [&](const auto&... z) {
    for_each(group,
             zip(updates(x_), updates(p_), reads(step_), reads(beta_), reads(z)...).unless(stop_),
             turn{}, blocking::no);
  };
  if (is_jacobi_) {
    turn_towards(r_, inverse_diagonal_);
  } else {
    turn_towards(custom_ ? z_ : r_);
  }
  A.apply(group, p_, q_);
  A.combine([&] {
    transform_sums_then(
        group, zip(reads(p_), reads(q_)).unless(stop_), curvature_term{},
        zip(reads(state_), writes(alpha_), writes(step_), writes(stop_), writes(record)),
        choose_step{});
  });
  descend(group, A, {.is_start = false}, record);
}

template <sparse_value T>
void cg_recurrence<T>::descend(located<place_group> group, const linear_operator<T>& A,
                               judge_residual judge, sharded_array<cg_record>& record) {
  const auto sum_and_judge = [&](auto... operands) {
    A.combine([&] {
      transform_sums_then(group, zip(operands...).unless(stop_), residual_terms{},
                          zip(updates(state_), writes(beta_), writes(stop_), writes(record)),
                          judge);
    });
  };
  if (is_jacobi_) {
    sum_and_judge(updates(r_), reads(alpha_), reads(q_), reads(inverse_diagonal_));
  } else if (custom_) {
    for_each(group, zip(updates(r_), reads(alpha_), reads(q_)).unless(stop_), residual_terms{},
             blocking::no);
    custom_(*group, r_, z_);
    sum_and_judge(reads(r_), reads(z_));
  } else {
    sum_and_judge(updates(r_), reads(alpha_), reads(q_));
  }
}

template <sparse_value T>
void cg_recurrence<T>::take_last_step(located<place_group> group) {
  axpby(group, step_, p_, T{1}, x_, blocking::no);
}

template class cg_recurrence<float>;
template class cg_recurrence<double>;

}  // namespace sharded::detail
