#pragma once

#include <sharded/sparse/operands.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include <functional>
#include <memory>

namespace sharded {

/// Writes y = A x. Both arrays are contiguous, and are spread over processes if b is.
template <sparse_value T>
using operator_function =
    std::function<void(const place_group& group, const sharded_array<T>& x, sharded_array<T>& y)>;

template <sparse_value T>
struct operator_options {
  /// Writes the diagonal of A. Without it, Jacobi does nothing, and a solver estimates the size of
  /// each row from a few products in order to judge the residual.
  std::function<void(const place_group& group, sharded_array<T>& out)> diagonal{};
  /// Whether a solver may record the function once and replay that. It finds out by itself if the
  /// function waits. Say no if it must run every time for another reason, such as a counter.
  bool may_capture = true;
  /// Whether it is linear only up to the rounding of a float. As a preconditioner it then counts as
  /// symmetric within that, and GMRES takes its flexible form.
  bool is_inexact = false;
};

/// A square matrix as a solver sees it: something that can be applied to a vector. It serves as the
/// system or as the preconditioner. Copies are cheap, and are the same operator.
template <sparse_value T>
class linear_operator {
 public:
  /// Borrows the matrix.
  linear_operator(const sharded_csr<T>& matrix,  // NOLINT(*-explicit-*)
                  sparse_engine engine = native_engine()) noexcept
      : matrix_(&matrix), engine_(engine) {}
  linear_operator(const sharded_csr<T>&& matrix, sparse_engine engine = native_engine()) = delete;

  /// With no stored matrix. The function is first called outside any capture, so it may plan then.
  explicit linear_operator(operator_function<T> apply, operator_options<T> options = {});

  /// y = A x
  void apply(located<place_group> group, const sharded_array<T>& x, sharded_array<T>& y) const;

  [[nodiscard]] bool has_diagonal() const noexcept;
  /// Refuses an operator that has none.
  void diagonal(located<place_group> group, sharded_array<T>& out) const;

  [[nodiscard]] bool may_capture() const noexcept;
  [[nodiscard]] bool is_inexact() const noexcept;
  /// Null for a function.
  [[nodiscard]] const sharded_csr<T>* matrix() const noexcept { return matrix_; }

  friend bool operator==(const linear_operator&, const linear_operator&) = default;

 private:
  struct functions;

  const sharded_csr<T>* matrix_ = nullptr;
  sparse_engine engine_ = native_engine();
  std::shared_ptr<const functions> functions_;
};

}  // namespace sharded
