#include <sharded/core/fail.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/solve/cg.hpp>
#include <sharded/solve/cg_recurrence.hpp>
#include <sharded/solve/csr_operator.hpp>

#include <optional>
#include <utility>

namespace sharded {
namespace {

template <sparse_value T>
void check_system(const place_group& group, const sharded_csr<T>& A, const sharded_array<T>& b,
                  const sharded_array<T>& x) {
  detail::group_state& state = detail::group_access::state(group);
  if (&detail::stream_access::group(A.shard(0).stream) != &state) {
    detail::refuse("cg",
                   "the matrix belongs to another place_group; copy it over through the host");
  }
  // It must end before the solve makes a capture of its own.
  const detail::eager_scope outside_capture(state, "cg");
  if (A.rows() != A.cols()) {
    detail::refuse("cg", "the matrix is ", A.rows(), " x ", A.cols(), "; it must be square");
  }
  for (const auto& [name, vector] : {std::pair("b", &b), std::pair("x", &x)}) {
    detail::array_access::raw(*vector).check_group(state, "cg", name);
    if (vector->size() != A.rows()) {
      detail::refuse("cg", name, " has ", vector->size(), " elements and the matrix ", A.rows(),
                     " rows; they must be equal");
    }
  }
}

}  // namespace

template <sparse_value T>
struct cg_solver<T>::state {
  cg_options<T> options;
  std::optional<detail::krylov_driver<T>> driver{};
  std::uint64_t revision = 0;  ///< Of the matrix that the driver was made for.
};

template <sparse_value T>
cg_solver<T>::cg_solver(cg_options<T> options)
    : state_(std::make_unique<state>(state{.options = std::move(options)})) {
  detail::check_options(state_->options);
}

template <sparse_value T>
cg_solver<T>::cg_solver(cg_solver&& other) noexcept = default;
template <sparse_value T>
cg_solver<T>& cg_solver<T>::operator=(cg_solver&& other) noexcept = default;
template <sparse_value T>
cg_solver<T>::~cg_solver() = default;

template <sparse_value T>
cg_result cg_solver<T>::run(located<place_group> group, const sharded_csr<T>& A,
                            const sharded_array<T>& b, sharded_array<T>& x) {
  if (!state_) {
    detail::refuse("cg", "the solver was moved from; assign a new one to it");
  }
  check_system(*group, A, b, x);
  auto& [options, driver, revision] = *state_;
  const detail::csr_operator<T> matrix(A, options.engine);
  if (!driver || revision != A.revision()) {
    driver.reset();
    revision = A.revision();
    driver.emplace(detail::make_cg_driver(group, matrix, options));
  }
  return driver->solve(group, matrix, options, b, x);
}

template class cg_solver<float>;
template class cg_solver<double>;

}  // namespace sharded
