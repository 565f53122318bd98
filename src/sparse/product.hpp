#pragma once

#include <sharded/sparse/operands.hpp>

#include "sparse/csr_state.hpp"
#include "sparse/row_major.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace sharded::detail {

/// Which rows of a dense operand a shard uses.
enum class coverage : std::uint8_t {
  all_columns,  ///< All of them, as there is one for each column of the matrix.
  own_rows,
};

struct operand_use {
  std::string_view name;
  coverage covers;
  access_mode mode;
  std::size_t width = 1;
};

/// A dense operand of one call, lined up with the shards of a matrix. A shard uses it where it lies
/// if it can, and otherwise through scratch memory that stays with the matrix's plans.
class bound_operand {
 public:
  /// Refuses an operand that is null, out of reach, or of the wrong group or length, and an
  /// output that overlaps the matrix's values.
  bound_operand(const csr_state& matrix, const dense_operand& operand, const operand_use& use,
                const origin& from);
  /// Not copied, as its windows point into it.
  bound_operand(bound_operand&&) noexcept = default;
  bound_operand& operator=(bound_operand&&) noexcept = default;
  ~bound_operand() = default;

  [[nodiscard]] bool overlaps(const bound_operand& other) const;
  [[nodiscard]] bool overlaps(const raw_array& other) const;
  [[nodiscard]] std::size_t stride() const noexcept { return layout_.stride; }
  [[nodiscard]] std::span<const region> whole() const noexcept { return whole_; }
  /// Whether some shard that was bound uses scratch memory.
  [[nodiscard]] bool is_staged() const noexcept;

  /// Makes the operand available to a shard, starting at a multiple of `alignment` bytes. So
  /// does each of its rows, unless they have no gaps.
  void bind(std::size_t index, std::size_t alignment = 1);
  /// Where a shard's kernel finds its rows. Null unless the shard was bound.
  template <class T>
  [[nodiscard]] T* data(std::size_t index) const noexcept {
    return reinterpret_cast<T*>(windows_[index].data());
  }
  [[nodiscard]] std::size_t stride(std::size_t index) const noexcept {
    return windows_[index].staged() ? layout_.width : layout_.stride;
  }

  /// Adds the copies into scratch memory, if the operand is read. Throws for a stale replica.
  void stage_in(batch& work) const;
  /// Tells a shard's step what it uses.
  void declare(step& work, std::size_t index) const;
  /// Adds the copies out of scratch memory, if the operand is written.
  void stage_out(batch& work) const;

 private:
  /// The rows that one shard uses.
  struct window {
    std::vector<region> own_rows{};
    std::span<const region> parts{};  ///< Those, or the whole operand.
    region scratch{};

    [[nodiscard]] bool staged() const noexcept { return scratch.bytes != 0; }
    [[nodiscard]] std::byte* data() const noexcept {
      return staged() || parts.empty() ? scratch.data : parts.front().data;
    }
  };

  void check_length(std::size_t length) const;
  [[nodiscard]] std::vector<region> regions(std::size_t place, std::size_t first_row,
                                            std::size_t rows) const;
  [[nodiscard]] std::vector<row_major_part> numbered(std::span<const region> parts) const;
  void copy(batch& work, packing direction) const;

  const csr_state* matrix_;
  dense_operand operand_;
  operand_use use_;
  origin from_;
  row_major layout_;
  std::size_t rows_;
  std::vector<region> whole_;
  bool is_one_range_ = false;
  std::vector<window> windows_;
};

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

}  // namespace sharded::detail
