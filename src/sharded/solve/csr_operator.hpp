#pragma once

#include <sharded/solve/linear_operator.hpp>
#include <sharded/sparse/rows.hpp>
#include <sharded/sparse/spmv.hpp>

namespace sharded::detail {

/// A matrix that this process holds whole. It borrows the matrix.
template <sparse_value T>
class csr_operator : public linear_operator<T> {
 public:
  csr_operator(const sharded_csr<T>& matrix, sparse_engine engine) noexcept
      : matrix_(&matrix), engine_(engine) {}

  [[nodiscard]] std::size_t rows() const override { return matrix_->rows(); }
  [[nodiscard]] std::size_t nnz() const override { return matrix_->nnz(); }
  [[nodiscard]] std::vector<shard_spec> layout() const override { return matrix_->row_layout(); }

  void apply(located<place_group> group, const sharded_array<T>& x,
             sharded_array<T>& y) const override {
    spmv(group, *matrix_, x, y, T{1}, T{0}, engine_);
  }
  void diagonal(located<place_group> group, sharded_array<T>& out) const override {
    sharded::diagonal(group, *matrix_, out, blocking::no);
  }

  void combine(const std::function<void()>& reduce) const override { reduce(); }
  [[nodiscard]] bool can_capture() const override { return true; }

 private:
  const sharded_csr<T>* matrix_;
  sparse_engine engine_;
};

}  // namespace sharded::detail
