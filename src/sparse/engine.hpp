#pragma once

#include <sharded/array/device_scalar.hpp>
#include <sharded/core/host_csr.hpp>
#include <sharded/detail/runtime/batch.hpp>
#include <sharded/places/place_group.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

// The interface between the products and the engines that multiply one shard.
namespace sharded::detail {

class csr_state;

/// One shard as an engine sees it. It lasts only for the call, but its regions last as long as the
/// plan made from it.
struct shard_matrix {
  std::size_t rows;
  std::size_t cols;
  std::size_t nnz;
  std::size_t first_row;
  region offsets;  ///< `rows + 1` of `std::int32_t`, from zero.
  region colinds;
  region values;
  const csr_state* whole;
  stream home;

  [[nodiscard]] std::size_t index_bytes() const noexcept { return offsets.bytes + colinds.bytes; }
  /// The offsets on the host, not rebased: the first is the global index of the shard's first
  /// entry. It may block, as `csr_state::host_shape` does.
  [[nodiscard]] std::span<const std::int64_t> host_offsets() const;
};

/// The dense operands of a product: row-major, with rows that start a stride of elements apart.
struct product_shape {
  std::size_t width = 1;
  std::size_t x_stride = 1;
  std::size_t y_stride = 1;

  [[nodiscard]] bool is_vector() const noexcept {
    return width == 1 && x_stride == 1 && y_stride == 1;
  }

  friend auto operator<=>(const product_shape&, const product_shape&) = default;
};

template <sparse_value T>
struct product_arguments {
  const T* x;  ///< All `cols` rows of it.
  T* y;        ///< The shard's `rows`.
  coefficient_view<T> alpha;
  coefficient_view<T> beta;
};

/// What an engine has prepared for one shard and one shape of product. It depends on the indices,
/// never on the values.
template <sparse_value T>
class product_plan {
 public:
  product_plan() = default;
  product_plan(const product_plan&) = delete;
  product_plan& operator=(const product_plan&) = delete;
  virtual ~product_plan() = default;

  /// A new plan is ready once this has returned false. Each call may wait for the last one's
  /// kernels, so the plans of all shards take turns, and their places work side by side.
  // NOLINTNEXTLINE(portability-template-virtual-member-function)
  [[nodiscard]] virtual bool continue_planning() { return false; }

  /// Gives the step its entries, its cost and the plan's own memory. The caller has declared the
  /// matrix and the arguments. The host entry may run after the plan has been destroyed.
  virtual void multiply(step& work, const product_arguments<T>& arguments) = 0;

  /// The bytes that a product moves besides the values, x and y, once each. Most are indices: the
  /// plan's, and the matrix's own offsets and columns.
  [[nodiscard]] virtual std::size_t overhead_bytes() const noexcept = 0;
};

/// What is to be planned: a shard that has rows, and a width that is not zero.
struct plan_request {
  const place_group* group;
  shard_matrix shard;
  product_shape shape;
  origin from;
  lib_state_cache* kept;  ///< By the matrix, for as long as its plans.
  std::size_t index;      ///< Of the shard.

  /// The shard's one `State`, for what does not depend on the shape. Its plans share it, so that
  /// their memory does not add up.
  template <class State, state_factory<State> Factory>
  [[nodiscard]] State& shared(Factory make) const {
    return kept->get<State>(index, 0, make);
  }
};

class engine {
 public:
  engine() = default;
  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;
  virtual ~engine() = default;

  [[nodiscard]] virtual std::string_view name() const noexcept = 0;
  /// Throws if the engine cannot run on this group.
  virtual void check(const place_group& group, std::string_view call) const = 0;
  /// The alignment in bytes, 256 at most, that x and y must start at for a product of this shape.
  /// Rows with gaps between them are each aligned too.
  [[nodiscard]] virtual std::size_t alignment(const product_shape& /*shape*/) const { return 1; }

  /// It may block, and it touches no operand. The last parameter only selects the type.
  [[nodiscard]] virtual std::unique_ptr<product_plan<float>> plan(const plan_request& request,
                                                                  float type) const = 0;
  [[nodiscard]] virtual std::unique_ptr<product_plan<double>> plan(const plan_request& request,
                                                                   double type) const = 0;
};

}  // namespace sharded::detail
