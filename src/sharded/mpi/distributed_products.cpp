#include <sharded/array/fork_join.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/mpi/distributed_products.hpp>
#include <sharded/mpi/distributed_state.hpp>
#include <sharded/mpi/mpi_calls.hpp>
#include <sharded/places/eager_scope.hpp>

namespace sharded {
namespace {

/// Its checks need no message, and yet have the same outcome on every rank.
template <sparse_value T>
void multiply_across(located<place_group> group, const distributed_csr<T>& matrix,
                     const distributed_vector<T>& x, const distributed_vector<T>& y,
                     std::optional<std::size_t> n_cols, coefficient<T> alpha, coefficient<T> beta,
                     sparse_engine engine) {
  const std::string_view call = n_cols ? "spmm" : "spmv";
  detail::distributed_state<T>& state = detail::distributed_access::state(matrix);
  const detail::eager_scope scope(state.checked_group(*group, call), call, detail::mpi_remedy);
  const detail::raw_vector& in = detail::vector_access::raw(x);
  const detail::raw_vector& out = detail::vector_access::raw(y);
  in.owners(call).check_matches(state.whole().columns, n_cols.value_or(1), call, n_cols ? "B" : "x",
                                "the matrix's columns");
  out.owners(call).check_matches(state.whole().rows, n_cols.value_or(1), call, n_cols ? "C" : "y",
                                 "the matrix's rows");
  if (&x == &y) {
    detail::refuse(call, n_cols ? "B and C" : "x and y",
                   " are the same vector; write to another and swap the two");
  }
  state.multiply(group, in.local(), out.local(), n_cols, alpha, beta, engine);
}

}  // namespace

template <sparse_value T>
void spmv(located<place_group> group, const distributed_csr<T>& matrix,
          const distributed_vector<T>& x, distributed_vector<T>& y,
          std::type_identity_t<coefficient<T>> alpha, std::type_identity_t<coefficient<T>> beta,
          sparse_engine engine) {
  multiply_across(group, matrix, x, y, std::nullopt, alpha, beta, engine);
}

template <sparse_value T>
void spmm(located<place_group> group, const distributed_csr<T>& matrix,
          const distributed_vector<T>& B, distributed_vector<T>& C, std::size_t n_cols,
          std::type_identity_t<coefficient<T>> alpha, std::type_identity_t<coefficient<T>> beta,
          sparse_engine engine) {
  multiply_across(group, matrix, B, C, n_cols, alpha, beta, engine);
}

template <sparse_value T>
void diagonal(located<place_group> group, const distributed_csr<T>& matrix,
              distributed_vector<T>& out, blocking mode) {
  constexpr std::string_view call = "diagonal";
  detail::distributed_state<T>& state = detail::distributed_access::state(matrix);
  const detail::eager_scope scope(state.checked_group(*group, call), call);
  state.check_aligned(call);
  const detail::raw_vector& entries = detail::vector_access::raw(out);
  entries.owners(call).check_matches(state.whole().rows, 1, call, "out", "the matrix's rows");
  state.diagonal(group, entries.local());
  if (mode == blocking::yes) {
    detail::sync({&entries.local()});
  }
}

template <sparse_value T>
distributed_rebalance_report rebalance(located<place_group> group, distributed_csr<T>& matrix,
                                       const rebalance_options& options) {
  detail::distributed_state<T>& state = detail::distributed_access::state(matrix);
  const detail::eager_scope scope(state.checked_group(*group, "rebalance"), "rebalance");
  return state.rebalance(group, options);
}

template void spmv<float>(located<place_group>, const distributed_csr<float>&,
                          const distributed_vector<float>&, distributed_vector<float>&,
                          coefficient<float>, coefficient<float>, sparse_engine);
template void spmv<double>(located<place_group>, const distributed_csr<double>&,
                           const distributed_vector<double>&, distributed_vector<double>&,
                           coefficient<double>, coefficient<double>, sparse_engine);
template void spmm<float>(located<place_group>, const distributed_csr<float>&,
                          const distributed_vector<float>&, distributed_vector<float>&, std::size_t,
                          coefficient<float>, coefficient<float>, sparse_engine);
template void spmm<double>(located<place_group>, const distributed_csr<double>&,
                           const distributed_vector<double>&, distributed_vector<double>&,
                           std::size_t, coefficient<double>, coefficient<double>, sparse_engine);
template void diagonal(located<place_group>, const distributed_csr<float>&,
                       distributed_vector<float>&, blocking);
template void diagonal(located<place_group>, const distributed_csr<double>&,
                       distributed_vector<double>&, blocking);
template distributed_rebalance_report rebalance(located<place_group>, distributed_csr<float>&,
                                                const rebalance_options&);
template distributed_rebalance_report rebalance(located<place_group>, distributed_csr<double>&,
                                                const rebalance_options&);

}  // namespace sharded
