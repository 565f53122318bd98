#include <sharded/places/eager_scope.hpp>
#include <sharded/sparse/distributed_rows.hpp>
#include <sharded/sparse/product.hpp>
#include <sharded/sparse/spmm.hpp>

namespace sharded {
namespace {

enum class product_step : std::uint8_t { plan, run };

template <sparse_value T>
void run_product(product_step step, std::string_view call, located<place_group> group,
                 const sharded_csr<T>& matrix, dense_input<T> x, dense_output<T> y,
                 std::optional<std::size_t> n_cols, coefficient<T> alpha, coefficient<T> beta,
                 sparse_engine engine) {
  const detail::product_request<T> request{
      detail::operand_access::get(x), detail::operand_access::get(y), n_cols, alpha, beta, engine};
  detail::distributed_rows<T>* const rows = detail::csr_access::distributed(matrix);
  if (rows == nullptr) {
    const detail::product<T> planned(*group, detail::csr_access::state(matrix), request,
                                     {.label = call, .where = group.where()});
    if (step == product_step::run) {
      planned.enqueue();
    }
  } else if (step == product_step::run) {
    rows->multiply(group, call, request);
  } else {
    rows->prepare(group, call, request);
  }
}

}  // namespace

template <sparse_value T>
void spmv(located<place_group> group, const sharded_csr<T>& matrix,
          std::type_identity_t<dense_input<T>> x, std::type_identity_t<dense_output<T>> y,
          std::type_identity_t<coefficient<T>> alpha, std::type_identity_t<coefficient<T>> beta,
          sparse_engine engine) {
  run_product(product_step::run, "spmv", group, matrix, x, y, {}, alpha, beta, engine);
}

template <sparse_value T>
void prepare(located<place_group> group, const sharded_csr<T>& matrix,
             std::type_identity_t<dense_input<T>> x, std::type_identity_t<dense_output<T>> y,
             std::type_identity_t<coefficient<T>> alpha, std::type_identity_t<coefficient<T>> beta,
             sparse_engine engine) {
  const detail::eager_scope scope(detail::group_access::state(*group), "prepare");
  run_product(product_step::plan, "prepare", group, matrix, x, y, {}, alpha, beta, engine);
}

template <sparse_value T>
void spmm(located<place_group> group, const sharded_csr<T>& matrix,
          std::type_identity_t<dense_input<T>> B, std::type_identity_t<dense_output<T>> C,
          std::size_t n_cols, std::type_identity_t<coefficient<T>> alpha,
          std::type_identity_t<coefficient<T>> beta, sparse_engine engine) {
  run_product(product_step::run, "spmm", group, matrix, B, C, n_cols, alpha, beta, engine);
}

template <sparse_value T>
void prepare_spmm(located<place_group> group, const sharded_csr<T>& matrix,
                  std::type_identity_t<dense_input<T>> B, std::type_identity_t<dense_output<T>> C,
                  std::size_t n_cols, std::type_identity_t<coefficient<T>> alpha,
                  std::type_identity_t<coefficient<T>> beta, sparse_engine engine) {
  const detail::eager_scope scope(detail::group_access::state(*group), "prepare_spmm");
  run_product(product_step::plan, "prepare_spmm", group, matrix, B, C, n_cols, alpha, beta, engine);
}

template void spmv<float>(located<place_group>, const sharded_csr<float>&, dense_input<float>,
                          dense_output<float>, coefficient<float>, coefficient<float>,
                          sparse_engine);
template void prepare<float>(located<place_group>, const sharded_csr<float>&, dense_input<float>,
                             dense_output<float>, coefficient<float>, coefficient<float>,
                             sparse_engine);
template void spmm<float>(located<place_group>, const sharded_csr<float>&, dense_input<float>,
                          dense_output<float>, std::size_t, coefficient<float>, coefficient<float>,
                          sparse_engine);
template void prepare_spmm<float>(located<place_group>, const sharded_csr<float>&,
                                  dense_input<float>, dense_output<float>, std::size_t,
                                  coefficient<float>, coefficient<float>, sparse_engine);
template void spmv<double>(located<place_group>, const sharded_csr<double>&, dense_input<double>,
                           dense_output<double>, coefficient<double>, coefficient<double>,
                           sparse_engine);
template void prepare<double>(located<place_group>, const sharded_csr<double>&, dense_input<double>,
                              dense_output<double>, coefficient<double>, coefficient<double>,
                              sparse_engine);
template void spmm<double>(located<place_group>, const sharded_csr<double>&, dense_input<double>,
                           dense_output<double>, std::size_t, coefficient<double>,
                           coefficient<double>, sparse_engine);
template void prepare_spmm<double>(located<place_group>, const sharded_csr<double>&,
                                   dense_input<double>, dense_output<double>, std::size_t,
                                   coefficient<double>, coefficient<double>, sparse_engine);

}  // namespace sharded
