#pragma once

#include <string_view>

namespace sharded {

namespace detail {
class engine;
struct engine_access;
}  // namespace detail

/// What multiplies each shard of a product: `native_engine()` or `cusparse_engine()`. A small
/// value. A matrix keeps a plan for each engine that has multiplied it.
class sparse_engine {
 public:
  [[nodiscard]] std::string_view name() const noexcept;

  friend bool operator==(const sparse_engine&, const sparse_engine&) = default;

 private:
  friend struct detail::engine_access;
  explicit sparse_engine(const detail::engine& engine) noexcept : engine_(&engine) {}

  const detail::engine* engine_;
};

/// The library's own kernels. They give the same bits for any split and on either backend.
[[nodiscard]] sparse_engine native_engine() noexcept;

namespace detail {

struct engine_access {
  /// The engine lives as long as the process, and its address identifies its plans.
  [[nodiscard]] static sparse_engine make(const engine& immortal) noexcept {
    return sparse_engine(immortal);
  }
  [[nodiscard]] static const engine& get(sparse_engine of) noexcept { return *of.engine_; }
};

}  // namespace detail
}  // namespace sharded
