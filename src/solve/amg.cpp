#include <sharded/detail/core/checks.hpp>
#include <sharded/solve/amg.hpp>

#include "core/element_types.hpp"
#include "solve/amg_state.hpp"

#include <utility>

namespace sharded {
namespace {

template <sparse_value T>
operator_function<T> cycle_of(const std::shared_ptr<detail::amg_state<T>>& state) {
  return [state](const place_group& group, const sharded_array<T>& r, sharded_array<T>& z) {
    const std::size_t rows = state->summary().levels.front().rows;
    if (r.size() != rows || z.size() != rows) {
      detail::refuse("amg", "the vectors have ", r.size(), " and ", z.size(),
                     " elements, and the hierarchy ", rows, " rows; they must be equal");
    }
    state->apply(group, r, z);
  };
}

void check_level(std::string_view call, std::size_t level, std::size_t count) {
  if (level >= count) {
    detail::refuse(call, "there is no such matrix for level ", level, "; the hierarchy has ", count,
                   ", numbered from 0");
  }
}

}  // namespace

template <sparse_value T>
amg<T>::amg(located<place_group> group, const sharded_csr<T>& A, const amg_options<T>& options)
    : amg(std::make_shared<detail::amg_state<T>>(group, A, options)) {}

template <sparse_value T>
amg<T>::amg(std::shared_ptr<detail::amg_state<T>> state)
    : linear_operator<T>(cycle_of(state), {.is_inexact = true}), state_(std::move(state)) {}

template <sparse_value T>
detail::amg_state<T>& amg<T>::state() const {
  if (!state_) {
    detail::refuse("amg", "it was moved from; use the one that it was moved to");
  }
  return *state_;
}

template <sparse_value T>
void amg<T>::refresh(located<place_group> group, const sharded_csr<T>& A) {
  state().refresh(group, A);
}

template <sparse_value T>
const amg_summary& amg<T>::summary() const {
  return state().summary();
}

template <sparse_value T>
host_csr<double> amg<T>::level_matrix(std::size_t level) const {
  check_level("level_matrix", level, summary().levels.size());
  return state().download(level, detail::multigrid::level_part::matrix);
}

template <sparse_value T>
host_csr<double> amg<T>::prolongator(std::size_t level) const {
  check_level("prolongator", level, summary().levels.size() - 1);
  return state().download(level, detail::multigrid::level_part::prolongator);
}

SHARDED_INSTANTIATE_CLASS(REAL, amg);

}  // namespace sharded
