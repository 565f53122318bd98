#include <sharded/detail/core/checks.hpp>
#include <sharded/solve/linear_operator.hpp>
#include <sharded/sparse/rows.hpp>
#include <sharded/sparse/spmv.hpp>

#include "core/element_types.hpp"

#include <utility>

namespace sharded {

template <sparse_value T>
struct linear_operator<T>::functions {
  operator_function<T> apply;
  operator_options<T> options;
};

template <sparse_value T>
linear_operator<T>::linear_operator(operator_function<T> apply, operator_options<T> options)
    : functions_(
          std::make_shared<const functions>(functions{std::move(apply), std::move(options)})) {
  if (!functions_->apply) {
    detail::refuse("linear_operator", "the function is empty; give one that writes y = A x");
  }
}

template <sparse_value T>
void linear_operator<T>::apply(located<place_group> group, const sharded_array<T>& x,
                               sharded_array<T>& y) const {
  if (matrix_ != nullptr) {
    spmv(group, *matrix_, x, y, T{1}, T{0}, engine_);
  } else if (functions_) {
    functions_->apply(*group, x, y);
  } else {
    detail::refuse("linear_operator", "it was moved from; use the one that it was moved to");
  }
}

template <sparse_value T>
bool linear_operator<T>::has_diagonal() const noexcept {
  return matrix_ != nullptr || (functions_ && functions_->options.diagonal);
}

template <sparse_value T>
void linear_operator<T>::diagonal(located<place_group> group, sharded_array<T>& out) const {
  if (matrix_ != nullptr) {
    sharded::diagonal(group, *matrix_, out, blocking::no);
  } else if (has_diagonal()) {
    functions_->options.diagonal(*group, out);
  } else {
    detail::refuse("diagonal", "the operator has no diagonal; set operator_options::diagonal");
  }
}

template <sparse_value T>
bool linear_operator<T>::may_capture() const noexcept {
  return !functions_ || functions_->options.may_capture;
}

template <sparse_value T>
bool linear_operator<T>::is_inexact() const noexcept {
  return functions_ && functions_->options.is_inexact;
}

SHARDED_INSTANTIATE_CLASS(REAL, linear_operator);

}  // namespace sharded
