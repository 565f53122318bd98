#pragma once

#include <sharded/solve/cg_recurrence.hpp>
#include <sharded/solve/csr_operator.hpp>

namespace sharded::test {

/// Waits in each product, as an operator that exchanges messages does, and counts its calls.
class eager_operator final : public detail::csr_operator<double> {
 public:
  using csr_operator::csr_operator;

  void apply(located<place_group> group, const sharded_array<double>& x,
             sharded_array<double>& y) const override {
    csr_operator::apply(group, x, y);
    y.shard(0).stream.sync();
    ++products;
  }
  void combine(const std::function<void()>& reduce) const override {
    reduce();
    ++combinations;
  }
  [[nodiscard]] bool can_capture() const override { return false; }

  /// With Jacobi, an iteration a block.
  [[nodiscard]] solve_result solve(const place_group& group, const sharded_array<double>& b,
                                   sharded_array<double>& x) const {
    const cg_options<double> options{.block_length = 1};
    return detail::make_cg_driver<double>(group, *this, options).solve(group, *this, options, b, x);
  }

  mutable std::size_t products = 0;
  mutable std::size_t combinations = 0;
};

}  // namespace sharded::test
