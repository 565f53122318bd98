#pragma once

#include <sharded/sparse/rebalance.hpp>

#include "runtime/capture.hpp"
#include "sparse/halo.hpp"
#include "sparse/product.hpp"

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace sharded::detail {

/// One process's rows of a matrix, as two ordinary matrices: the interior, and the rows that wait
/// for the halo. A call on the matrix is the same call on each of the two. The checks of its
/// operands need no message, and yet have the same outcome on every rank.
template <sparse_value T>
class distributed_rows {
 public:
  struct shape {
    distribution rows;
    distribution columns;
    std::size_t nnz;
  };

  /// Each row is whole in one of the two, with its entries in their order.
  struct halves {
    sharded_csr<T> interior;  ///< Has every row, and leaves empty those that wait.
    sharded_csr<T> waiting;   ///< Over `own_columns` and then the halo.
    row_list<T> waiting_rows;
    row_list<T> own_columns;
  };

  /// A call on one of the two, with its part of a vector.
  using half_call = std::function<void(sharded_csr<T>& matrix, sharded_array<T>& vector)>;

  distributed_rows(shape whole, halves own, halo<T> remote) noexcept
      : whole_(std::move(whole)), own_(std::move(own)), halo_(std::move(remote)) {}

  [[nodiscard]] const shape& whole() const noexcept { return whole_; }
  [[nodiscard]] std::size_t nnz() const { return own_.interior.nnz() + own_.waiting.nnz(); }
  [[nodiscard]] halo_summary summary() const;
  [[nodiscard]] std::uint64_t revision() const;
  /// Refuses another group than the matrix's.
  [[nodiscard]] group_state& checked_group(const place_group& group, std::string_view call) const;
  /// Refuses a matrix whose columns are not split as its rows are.
  void check_aligned(std::string_view call) const;

  [[nodiscard]] raw_array make_for_rows(std::size_t width, const origin& from) const;
  [[nodiscard]] raw_array make_for_columns(std::size_t width, const origin& from) const;

  /// Allocates what the calls of a width need, apart from plans.
  void reserve(located<place_group> group, std::size_t width);
  /// For a vector with an element for each row, which the call reads or writes.
  void for_rows(located<place_group> group, std::string_view name, const dense_operand& vector,
                access_mode use, blocking mode, const half_call& call);
  void set_values(std::span<const T> values, std::source_location where);
  /// This process's rows, with their global columns. Blocks.
  [[nodiscard]] host_csr<T> download(std::source_location where) const;
  void drop_plans();
  void sync() const;
  void end_by_assignment() const noexcept;

  // These are collective.

  void prepare(located<place_group> group, std::string_view name,
               const product_request<T>& request);
  void multiply(located<place_group> group, std::string_view name,
                const product_request<T>& request);
  /// For a vector with an element for each column, which the call reads.
  void for_columns(located<place_group> group, std::string_view name, const dense_operand& vector,
                   blocking mode, const half_call& call);
  /// The reports of the interior and of the waiting rows.
  [[nodiscard]] std::pair<rebalance_report, rebalance_report> rebalance(
      located<place_group> group, const rebalance_options& options);

 private:
  /// The operands of the waiting rows. Narrower products use the memory of the widest.
  struct workspace {
    sharded_array<T> x;  ///< A shard a place for the own columns, and one for the remote.
    sharded_array<T> y;
    std::size_t width;
    std::size_t widest;

    [[nodiscard]] region arrivals() const { return internals::raw(x).extents().back().memory; }
  };
  struct planned_products;

  [[nodiscard]] workspace& workspace_for(located<place_group> group, std::size_t width);
  /// Refuses under capture, unless the transport only enqueues.
  void keep_eager(std::optional<eager_scope>& scope, const place_group& group,
                  std::string_view call) const;
  void plan(planned_products& products, located<place_group> group, const origin& from,
            const product_request<T>& request);

  shape whole_;
  halves own_;
  halo<T> halo_;
  std::optional<workspace> workspace_;
  /// The widths and engines that every rank has planned. It is the same on each.
  std::vector<std::pair<std::size_t, sparse_engine>> planned_;
};

}  // namespace sharded::detail
