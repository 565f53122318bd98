#pragma once

#include <sharded/detail/algorithm/ranks.hpp>
#include <sharded/detail/kernels/sort.hpp>
#include <sharded/detail/runtime/batch.hpp>

#include <cstddef>
#include <span>
#include <vector>

// The steps that both sort engines take within a place.
namespace sharded::detail {

/// Keys and their payload, in the caller's memory or in temporaries that it keeps alive.
struct key_run {
  std::size_t size = 0;
  temp_buffer keys{};
  temp_buffer payload{};

  [[nodiscard]] run_view view() const noexcept {
    return {keys.memory.data, payload.memory.data, size};
  }
};

/// Elements, and where the work on them is done.
struct placed_run {
  exec_env at;
  key_run elements;
};

class run_sorter {
 public:
  run_sorter(group_state& group, const origin& from, element_type key_type,
             std::size_t payload_bytes, const sort_kernels& kernels) noexcept
      : group_(&group),
        from_(from),
        key_type_(key_type),
        payload_bytes_(payload_bytes),
        kernels_(&kernels) {}

  [[nodiscard]] element_type key_type() const noexcept { return key_type_; }
  [[nodiscard]] const sort_kernels& kernels() const noexcept { return *kernels_; }

  [[nodiscard]] key_run part(key_run whole, std::size_t first, std::size_t last) const;
  /// Consecutive parts that are short enough to sort. None is empty.
  [[nodiscard]] std::vector<placed_run> divide(const placed_run& whole) const;
  [[nodiscard]] key_run allocate(const exec_env& at, std::size_t size) const;

  /// Enqueues a sort of each source, which is left alone, into its run.
  void sort(std::span<const placed_run> sources, std::span<const key_run> runs) const;
  /// Merges the sorted inputs of each target into it, and blocks. Of equal keys, those of an
  /// earlier input come first. Nothing is allocated after the first target is written.
  void merge(std::span<const placed_run> targets, std::vector<std::vector<key_run>> inputs) const;

  /// For cuts that no order could give.
  [[noreturn]] void refuse_comparator() const;

 private:
  /// One round, which halves the inputs of each target that has more than two.
  [[nodiscard]] std::vector<std::vector<key_run>> merge_pairs(
      std::span<const placed_run> targets, std::span<const std::vector<key_run>> inputs) const;
  /// Returns memory that the step uses.
  [[nodiscard]] temp_buffer add_merge(batch& work, const exec_env& at, const key_run& a,
                                      const key_run& b, const key_run& to,
                                      merge_output output) const;

  group_state* group_;
  origin from_;
  element_type key_type_;
  std::size_t payload_bytes_;
  const sort_kernels* kernels_;
};

/// Copies `count` elements that are `stride` elements apart. Precompiled.
[[nodiscard]] task_entries make_sample_entries(const std::byte* first, std::size_t stride,
                                               std::size_t count, std::size_t element_bytes,
                                               std::byte* out);

/// Sets each element of `out` to the one at its position in the array that `table` describes.
/// Precompiled.
[[nodiscard]] task_entries make_gather_entries(void* out, const std::uint64_t* positions,
                                               std::size_t count, std::span<const run_entry> table,
                                               element_type type);

}  // namespace sharded::detail
