#pragma once

#include <sharded/detail/array/raw_array.hpp>
#include <sharded/detail/runtime/lib_state.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include "array/buffer.hpp"
#include "sparse/engine.hpp"

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace sharded::detail {

/// The caller's arrays of an adopted matrix. Each is one shard, so that the simulator lets a
/// kernel of the caller's use all of it. The library's own work goes through the matrix's shards.
struct adopted_csr {
  raw_array offsets{};
  raw_array colinds{};
  raw_array values{};
};

/// What stays the same when a matrix is split anew.
struct csr_shape {
  std::size_t cols = 0;
  std::vector<std::int64_t> offsets{};  ///< Empty if they were made on the places.
  element_type value_type{};
  backing kind = backing::separate;
  std::size_t color = 0;
  std::size_t rows = offsets.size() - 1;
};

/// The indices of a matrix, in range and ascending in each row. Copies share them.
struct csr_pattern {
  std::size_t rows = 0;
  std::size_t cols = 0;
  std::size_t color = 0;
  std::vector<std::size_t> boundaries{};
  raw_array offsets{};
  raw_array colinds{};
};

/// Its address is all that matters.
struct pattern_token {};

/// Where the entries of a stored transpose come from.
struct transposition {
  std::shared_ptr<const pattern_token> original{};
  raw_array sources{};  ///< For each entry, the `std::uint64_t` index of the original's.
};

struct assembly_map;
struct derivation;

/// A sharded matrix, without its value type.
class csr_state {
 public:
  /// Makes the shards, with their offsets. The caller fills in the entries, unless they are
  /// adopted. If the shape has no offsets it fills in those too, and gives `entry_cuts`: the first
  /// entry of each shard, and then their number.
  csr_state(const place_group& group, std::shared_ptr<const csr_shape> shape,
            std::vector<std::size_t> boundaries, std::optional<adopted_csr> adopted,
            const origin& from, std::span<const std::int64_t> entry_cuts = {});

  /// A matrix that shares those indices. The caller fills in its values.
  csr_state(const csr_pattern& pattern, element_type value_type, const origin& from);

  /// The same indices and values, and nothing else. The order of its columns is known.
  [[nodiscard]] csr_state share() const;

  /// The same matrix with these boundaries, copied from place to place. Adopted entries are shared
  /// instead, and nothing orders the two matrices' work on them: wait for one to use the other.
  [[nodiscard]] std::unique_ptr<csr_state> resplit(const place_group& group,
                                                   std::vector<std::size_t> boundaries,
                                                   const origin& from) const;

  /// Refuses a matrix that is not of this group.
  [[nodiscard]] group_state& checked_group(const place_group& group, std::string_view call) const;
  /// A step on a shard's stream that reads its indices, and uses its values in this mode.
  step& add_step(batch& work, std::size_t index, access_mode values_mode) const;

  [[nodiscard]] const csr_shape& shape() const noexcept { return *shape_; }
  /// The same with its offsets. If they were made on the places, the first call fetches them, which
  /// blocks.
  [[nodiscard]] const std::shared_ptr<const csr_shape>& host_shape() const;
  [[nodiscard]] std::span<const std::size_t> boundaries() const noexcept { return boundaries_; }
  [[nodiscard]] std::size_t shard_count() const noexcept { return boundaries_.size() + 1; }
  [[nodiscard]] shard_matrix shard(std::size_t index) const;
  /// `width` elements for each row, on the streams of the shards.
  [[nodiscard]] std::vector<placed_shard> row_layout(std::size_t width,
                                                     std::string_view call) const;

  /// The same for each column: split as the rows are, or else evenly.
  [[nodiscard]] std::vector<placed_shard> column_layout(std::size_t width, bool like_rows,
                                                        std::string_view call) const;

  [[nodiscard]] const raw_array& offsets() const noexcept { return offsets_; }
  [[nodiscard]] const raw_array& colinds() const noexcept { return colinds_; }
  [[nodiscard]] const raw_array& values() const noexcept { return values_; }

  /// Shares the memory of a matrix whose indices are as `csr_pattern` wants them.
  [[nodiscard]] csr_pattern indices() const;

  /// The first entry's. They refuse a matrix without contiguous backing.
  [[nodiscard]] std::byte* contiguous_colinds() const;
  [[nodiscard]] std::byte* contiguous_values() const;

  /// The work of `sharded_csr::lib_state`, where a slot is a shard.
  [[nodiscard]] void* lib_state(const lib_state_cache::key& name, const state_maker& make) const;

  /// Plans and scratch, a slot a shard. They die with the matrix, or in `drop_plans`.
  [[nodiscard]] lib_state_cache& plans() const noexcept { return *plans_; }
  void drop_plans();
  [[nodiscard]] std::uint64_t revision() const noexcept { return revision_; }
  /// Whether a shard's column indices have been found in range since the last `drop_plans`.
  [[nodiscard]] bool columns_verified(std::size_t index) const { return !unverified_[index]; }
  /// Throws if one is out of range. Blocks.
  void verify_columns(std::size_t index, const origin& from) const;
  /// Brings `columns_distinct` up to date if the indices may have been edited, which blocks.
  void learn_order(const origin& from) const;
  /// Whether it is known that the columns of each row of a shard ascend, and so do not repeat.
  [[nodiscard]] bool columns_distinct(std::size_t index) const { return distinct_[index]; }
  /// The same for all shards.
  [[nodiscard]] bool columns_distinct() const;
  void set_columns_distinct(bool known);
  /// Makes the graphs that use the matrix stale. `call` is a string literal.
  void invalidate_graphs(std::string_view call) const noexcept;
  /// The same, as another matrix takes its variable.
  void end_by_assignment() const noexcept;

  /// The same for every split of the matrix, until its indices may have been edited.
  [[nodiscard]] const std::shared_ptr<const pattern_token>& pattern() const noexcept {
    return pattern_;
  }
  /// Empty unless `transpose` made the matrix.
  [[nodiscard]] const std::optional<transposition>& transposed() const noexcept {
    return transposed_;
  }
  /// Makes it the transpose of a matrix of that pattern. The caller fills in the sources.
  void mark_transposed(std::shared_ptr<const pattern_token> original, const origin& from);

  /// Null unless the values are given as triplets.
  [[nodiscard]] const assembly_map* assembly() const noexcept { return assembly_.get(); }
  void set_assembly(std::shared_ptr<const assembly_map> map) noexcept {
    assembly_ = std::move(map);
  }
  /// Null unless `spgemm` or `add` made the matrix, and its indices are as they left them.
  [[nodiscard]] derivation* derived() const noexcept { return derived_.get(); }
  void set_derived(std::shared_ptr<derivation> how) noexcept { derived_ = std::move(how); }

 private:
  csr_state(const csr_pattern& pattern, raw_array values);
  [[nodiscard]] static std::uint64_t new_revision() noexcept;

  std::uint64_t revision_ = new_revision();
  void doubt_columns();
  [[nodiscard]] std::size_t first_row(std::size_t index) const noexcept;

  std::shared_ptr<const csr_shape> shape_;
  mutable std::shared_ptr<const csr_shape> fetched_shape_;  ///< Set once, under the group's lock.
  std::vector<std::size_t> boundaries_;
  std::optional<adopted_csr> adopted_;
  raw_array offsets_;
  raw_array colinds_;
  raw_array values_;
  std::unique_ptr<lib_state_cache> plans_ = std::make_unique<lib_state_cache>();
  std::shared_ptr<const pattern_token> pattern_ = std::make_shared<pattern_token>();
  std::optional<transposition> transposed_;
  std::shared_ptr<const assembly_map> assembly_;
  std::shared_ptr<derivation> derived_;
  mutable std::vector<std::atomic<bool>> unverified_;  ///< One a shard.
  mutable std::vector<std::atomic<bool>> distinct_;    ///< Likewise.
  mutable bool is_order_unknown_ = true;
  /// Made on first use, under the group's lock. Graphs share it.
  mutable std::shared_ptr<lib_state_cache> lib_states_;
};

template <sparse_value T>
[[nodiscard]] sharded_csr<T> as_csr(csr_state matrix) {
  return internals::make<sharded_csr<T>>(std::make_unique<csr_state>(std::move(matrix)));
}

/// The one builder behind every constructor: a matrix of these offsets, which are valid, with room
/// for its entries unless they are adopted.
[[nodiscard]] std::unique_ptr<csr_state> make_csr_state(
    const place_group& group, std::size_t cols, std::vector<std::int64_t> offsets,
    element_type value_type, const csr_options& options, const origin& from,
    const std::optional<adopted_csr>& adopted = {});

/// `given`, or if that is empty the split that balances the nonzeros.
[[nodiscard]] std::vector<std::size_t> chosen_split(const std::vector<std::size_t>& given,
                                                    std::span<const std::int64_t> offsets,
                                                    const place_group& group);

/// Whether every shard's rows and nonzeros fit its 32-bit indices.
[[nodiscard]] bool shards_fit(const csr_shape& shape, std::span<const std::size_t> boundaries);

}  // namespace sharded::detail
