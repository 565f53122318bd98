#pragma once

#include <sharded/sparse/rebalance.hpp>

#include "runtime/capture.hpp"
#include "sparse/matrix_halves.hpp"
#include "sparse/product.hpp"

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace sharded::detail {

/// What a matrix keeps of the call that made it.
template <sparse_value T>
struct provenance {
  std::string_view call{};
  std::vector<std::shared_ptr<const pattern_token>> operands{};
  /// If it was assembled: the matrix that new values of the triplets give. Collective.
  std::function<local_matrix(const setup_call&, std::span<const T>)> assemble{};
};

/// One process's rows of a matrix, and their halo. A call on the matrix is the same call on each of
/// the two halves. The checks of its
/// operands need no message, and yet have the same outcome on every rank.
template <sparse_value T>
class distributed_rows {
 public:
  struct shape {
    distribution rows;
    distribution columns;
    std::size_t nnz;
  };

  /// A call on one of the two, with its part of a vector.
  using half_call = std::function<void(sharded_csr<T>& matrix, sharded_array<T>& vector)>;

  /// Collective, and it belongs inside `collectively`.
  distributed_rows(const setup_call& call, matrix_halves<T> own, provenance<T> made_from = {});

  [[nodiscard]] matrix_halves<T>& own() noexcept { return own_; }
  [[nodiscard]] const matrix_halves<T>& own() const noexcept { return own_; }
  [[nodiscard]] const provenance<T>& made_from() const noexcept { return made_from_; }
  [[nodiscard]] const shape& whole() const noexcept { return whole_; }
  [[nodiscard]] std::size_t nnz() const { return own_.interior.nnz() + own_.waiting.nnz(); }
  [[nodiscard]] halo_summary summary() const;
  [[nodiscard]] std::uint64_t revision() const;
  /// A handle of its own to the matrix's group, for a call that is given none.
  [[nodiscard]] place_group group() const;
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
  /// Collective if the matrix was assembled from triplets.
  void set_values(std::span<const T> values, const origin& from);
  /// This process's rows. Blocks.
  [[nodiscard]] host_rows download(const setup_call& call) const;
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
  matrix_halves<T> own_;
  halo halo_;
  provenance<T> made_from_;
  std::optional<workspace> workspace_;
  /// The widths and engines that every rank has planned. It is the same on each.
  std::vector<std::pair<std::size_t, sparse_engine>> planned_;
};

}  // namespace sharded::detail
