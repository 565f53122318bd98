#pragma once

#include <sharded/detail/array/raw_array.hpp>
#include <sharded/detail/core/small_vector.hpp>
#include <sharded/detail/runtime/batch.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// Lines up operands of equal length that may be split differently.
namespace sharded::detail {

enum class operand_role : std::uint8_t {
  elements,   ///< An array: one element an index.
  broadcast,  ///< A scalar: the same element for every index.
};

struct raw_operand {
  const raw_array* array = nullptr;
  access_mode mode = access_mode::read;
  operand_role role = operand_role::elements;
};

/// A range of global indices that lies within one shard of every operand.
struct piece {
  piece(const stream& home, std::size_t first, std::size_t count) noexcept
      : on(home), begin(first), size(count) {}

  /// Of the leading operand's shard. Not a copy, whose atomic counts slow a small call.
  const stream& on;  // NOLINT(*-ref-data-members)
  std::size_t begin;
  std::size_t size;
  small_vector<region, 4> parts;  ///< For each operand, its elements in the range or its one value.

  /// Adds a task on the piece's stream, and declares the parts.
  step& add_to(batch& work, std::span<const raw_operand> operands, task_entries entries) const;
};

/// Whether a call works on arrays that are spread over processes.
enum class call_scope : std::uint8_t { one_process, all_processes };

/// The first operand that is an array, or else the first.
[[nodiscard]] const raw_array& first_array(std::span<const raw_operand> operands) noexcept;

/// This process's pieces, in order and none empty. The leading operand is the first array that is
/// written, or else the first array. With scalars alone there is one piece of one index.
///
/// Refuses operands of another group, arrays of unequal length or distribution, and a written
/// operand that overlaps another operand, unless that one is only read and has the very same
/// elements at the same indices.
[[nodiscard]] std::vector<piece> cut_into_pieces(const place_group& group,
                                                 std::span<const raw_operand> operands,
                                                 std::string_view call,
                                                 call_scope scope = call_scope::one_process);

}  // namespace sharded::detail
