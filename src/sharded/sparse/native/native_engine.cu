#include <sharded/sparse/engine.hpp>
#include <sharded/sparse/native/host_plan.hpp>
#include <sharded/sparse/sparse_engine.hpp>

#if defined(__CUDACC__)
#include <sharded/sparse/native/cuda/gpu_plan.hpp>
#endif

namespace sharded {
namespace detail::native {
namespace {

template <sparse_value T>
std::unique_ptr<product_plan<T>> make_plan(const plan_request& request) {
#if defined(__CUDACC__)
  if (request.group->backend() == backend_kind::cuda) {
    return request.shape.is_vector() ? make_gpu_plan<T>(request) : make_block_plan<T>(request);
  }
#endif
  return make_host_plan<T>(request);
}

class native_kernels final : public engine {
 public:
  [[nodiscard]] std::string_view name() const noexcept override { return "native"; }
  void check(const place_group& /*group*/, std::string_view /*call*/) const override {}

  [[nodiscard]] std::unique_ptr<product_plan<float>> plan(const plan_request& request,
                                                          float /*type*/) const override {
    return make_plan<float>(request);
  }
  [[nodiscard]] std::unique_ptr<product_plan<double>> plan(const plan_request& request,
                                                           double /*type*/) const override {
    return make_plan<double>(request);
  }
};

}  // namespace
}  // namespace detail::native

sparse_engine native_engine() noexcept {
  static const detail::native::native_kernels engine;
  return detail::engine_access::make(engine);
}

}  // namespace sharded
