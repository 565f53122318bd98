#pragma once

#include "sparse/engine.hpp"

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

namespace sharded::detail::native {

class native_kernels final : public engine {
 public:
  native_kernels() = default;
  /// Plans an SpMV as if each GPU had this L2 cache, so that a small matrix can take the paths of a
  /// large one.
  explicit native_kernels(std::size_t l2_bytes) noexcept : l2_bytes_(l2_bytes) {}

  [[nodiscard]] std::string_view name() const noexcept override { return "native"; }
  void check(const place_group& /*group*/, std::string_view /*call*/) const override {}

  [[nodiscard]] std::unique_ptr<product_plan<float>> plan(const plan_request& request,
                                                          float type) const override;
  [[nodiscard]] std::unique_ptr<product_plan<double>> plan(const plan_request& request,
                                                           double type) const override;

 private:
  std::optional<std::size_t> l2_bytes_;
};

}  // namespace sharded::detail::native
