#include <sharded/core/fail.hpp>
#include <sharded/cusparse.hpp>
#include <sharded/cusparse/cusparse_plan.hpp>
#include <sharded/cusparse/duplicates.hpp>
#include <sharded/cusparse/known_faults.hpp>

#include <array>

namespace sharded {
namespace detail::vendor {
namespace {

/// Whether cuSPARSE is known to get this product right.
bool within_its_reach(const plan_request& request) {
  // NVIDIA does not say how many columns are too many. This is the most blocks in a grid's y.
  constexpr std::size_t widest = 65535;
  // Nor how near to 2^31 nonzeros is too near.
  constexpr std::size_t fullest = std::size_t{3} << 29U;
  const shard_matrix& shard = request.shard;
  if (shard.nnz == 0) {
    return false;  // It says nothing about null arrays.
  }
  if (request.shape.width == 1 && !request.shape.is_vector()) {
    return false;  // It may hand one column to its SpMV, which has no strides.
  }
  if (shard.nnz > fullest && present_faults().fails_near_index_limit) {
    return false;
  }
  if (request.shape.width == 1 && present_faults().spmv_fails_when_thin) {
    return shard.rows != 1 && shard.cols != 1;
  }
  return request.shape.width <= widest || !present_faults().spmm_fails_when_wide;
}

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
    const known_faults& faults = present_faults();
    const bool needed =
        shape.is_vector() ? faults.spmv_needs_alignment : faults.spmm_needs_alignment;
    return needed ? safe_alignment : 1;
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
    return within_its_reach(request) ? make_cusparse_plan<T>(request, chosen_)
                                     : engine_access::get(native_engine()).plan(request, T{});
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
  return detail::engine_access::make(row[static_cast<std::size_t>(options.spmm) % row.size()]);
}

}  // namespace sharded
