#pragma once

#include <sharded/array/device_scalar.hpp>

#include "sparse/distributed_rows.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

// New matrices from ones that are spread over processes. Each process fetches the rows that it
// needs, and makes its own rows of the result by the call that serves one process. All are
// collective, and what they refuse is a `collective_error`.
namespace sharded::detail {

/// How a matrix follows from others.
template <sparse_value T>
class distributed_formula {
 public:
  std::string_view call;
  std::vector<const sharded_csr<T>*> operands;
  /// This process's rows of the result, from its rows of the operands.
  std::function<local_matrix(const setup_call&, std::vector<local_matrix>, const csr_options&)>
      compute;

  [[nodiscard]] static distributed_formula product(const sharded_csr<T>& A,
                                                   const sharded_csr<T>& B);
  [[nodiscard]] static distributed_formula sum(coefficient<T> alpha, const sharded_csr<T>& A,
                                               coefficient<T> beta, const sharded_csr<T>& B);
  [[nodiscard]] static distributed_formula transpose(const sharded_csr<T>& A);

  [[nodiscard]] sharded_csr<T> evaluate(located<place_group> group,
                                        const csr_options& options) const;
  /// Evaluates it again, into the values of its earlier result.
  void refresh(const setup_call& call_of_refresh, sharded_csr<T>& result) const;
};

template <sparse_value... T>
[[nodiscard]] bool any_is_distributed(const sharded_csr<T>&... matrices) noexcept {
  return ((internals::distributed(matrices) != nullptr) || ...);
}

/// The matrix of all ranks' triplets, taken in rank order. It belongs inside `collectively`.
template <sparse_value T>
[[nodiscard]] std::unique_ptr<distributed_rows<T>> assemble_across(
    const setup_call& call, const distribution& rows, const distribution& columns,
    std::span<const std::int64_t> i, std::span<const std::int64_t> j, std::span<const T> values,
    const csr_options& options);

}  // namespace sharded::detail
