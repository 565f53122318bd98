#pragma once

#include <sharded/sparse/bound_operand.hpp>
#include <sharded/sparse/csr_state.hpp>
#include <sharded/sparse/sparse_engine.hpp>

#include <cstddef>
#include <optional>
#include <vector>

namespace sharded::detail {

template <sparse_value T>
struct product_request {
  dense_operand x;
  dense_operand y;
  /// Unset for an SpMV, whose operands have other names in messages.
  std::optional<std::size_t> n_cols;
  coefficient<T> alpha;
  coefficient<T> beta;
  sparse_engine engine;
};

/// One SpMV or SpMM, validated and planned, ready to be enqueued any number of times. The products,
/// `prepare` and the timers share it, so what is prepared or timed is what runs.
template <sparse_value T>
class product {
 public:
  /// Throws before touching an operand if the call is wrong, and makes the missing plans.
  product(const place_group& group, const csr_state& matrix, const product_request<T>& request,
          const origin& from);

  /// All three stages.
  void enqueue() const;

  /// Brings the operands that cannot be used where they lie into scratch memory.
  void stage_in() const;
  /// Multiplies the shards `[first, last)`.
  void multiply(std::size_t first, std::size_t last) const;
  /// Copies staged results into y.
  void stage_out() const;

  /// Summed over the shards' plans.
  [[nodiscard]] std::size_t overhead_bytes() const noexcept;

 private:
  [[nodiscard]] coefficient_view<T> take(const coefficient<T>& factor, std::string_view name);

  group_state* group_;
  const csr_state* matrix_;
  origin from_;
  bound_operand x_;
  bound_operand y_;
  std::vector<region> scalars_;
  coefficient_view<T> alpha_;
  coefficient_view<T> beta_;
  std::vector<product_plan<T>*> plans_;  ///< Null for a shard with nothing to write.
};

extern template class product<float>;
extern template class product<double>;

}  // namespace sharded::detail
