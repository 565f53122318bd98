#include <sharded/cusparse.hpp>
#include <sharded/detail/core/checks.hpp>

#include "cusparse/cusparse_plan.hpp"
#include "cusparse/duplicates.hpp"
#include "cusparse/workarounds.hpp"

#include <array>

namespace sharded {
namespace detail::vendor {
namespace {

class cusparse_kernels final : public engine {
 public:
  cusparse_kernels(cusparseSpMVAlg_t spmv, cusparseSpMMAlg_t spmm) noexcept : chosen_{spmv, spmm} {}

  [[nodiscard]] std::string_view name() const noexcept override { return "cusparse"; }

  void check(const place_group& group, std::string_view call) const override {
    if (group.backend() != backend_kind::cuda) {
      fail(error_code::unsupported, call,
           "the cuSPARSE engine needs a GPU and this group is simulated; use the native engine");
    }
  }

  [[nodiscard]] std::size_t alignment(const product_shape& shape) const override {
    return operand_alignment(shape, present_faults());
  }

  [[nodiscard]] std::unique_ptr<product_plan<float>> plan(const plan_request& request,
                                                          float /*type*/) const override {
    return plan_for<float>(request);
  }
  [[nodiscard]] std::unique_ptr<product_plan<double>> plan(const plan_request& request,
                                                           double /*type*/) const override {
    return plan_for<double>(request);
  }

 private:
  template <sparse_value T>
  [[nodiscard]] std::unique_ptr<product_plan<T>> plan_for(const plan_request& request) const {
    if (request.shard.nnz != 0) {
      refuse_duplicate_columns(request.shard, request.from);
    }
    const shard_size size{request.shard.rows, request.shard.cols, request.shard.nnz};
    return within_its_reach(size, request.shape, present_faults())
               ? make_cusparse_plan<T>(request, chosen_)
               : internals::state(native_engine()).plan(request, T{});
  }

  algorithms chosen_;
};

/// One for each SpMM algorithm, in the order of the enum.
std::array<cusparse_kernels, 3> engines_with(cusparseSpMVAlg_t spmv) noexcept {
  return {{{spmv, CUSPARSE_SPMM_CSR_ALG1},
           {spmv, CUSPARSE_SPMM_CSR_ALG2},
           {spmv, CUSPARSE_SPMM_CSR_ALG3}}};
}

}  // namespace
}  // namespace detail::vendor

sparse_engine cusparse_engine(const cusparse_options& options) noexcept {
  static const auto alg1 = detail::vendor::engines_with(CUSPARSE_SPMV_CSR_ALG1);
  static const auto alg2 = detail::vendor::engines_with(CUSPARSE_SPMV_CSR_ALG2);
  const auto& row = options.spmv == cusparse_spmv_algorithm::csr_alg1 ? alg1 : alg2;
  return detail::internals::make<sparse_engine>(
      row[static_cast<std::size_t>(options.spmm) % row.size()]);
}

}  // namespace sharded
