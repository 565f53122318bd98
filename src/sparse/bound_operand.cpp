#include <sharded/detail/core/checks.hpp>

#include "array/buffer.hpp"
#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"
#include "sparse/product.hpp"

#include <algorithm>

namespace sharded::detail {
namespace {

/// Scratch memory for an operand that a call reads, and for one that it writes.
struct input_scratch : temp_buffer {};
struct output_scratch : temp_buffer {};

template <class Scratch>
region scratch_of(const csr_state& matrix, std::size_t index, std::size_t bytes,
                  const origin& from) {
  const auto none = [] { return Scratch(); };
  auto& kept = matrix.plans().get<Scratch>(index, 0, none);
  if (kept.memory.bytes < bytes) {
    const eager_scope scope(matrix.values().group(from.label), from.label,
                            "it has no scratch memory yet for an operand of this layout, so call "
                            "prepare for a product, or make the call once, before the capture");
    grow(kept, matrix.shard(index).home, bytes, from);
  }
  return kept.memory.part(0, bytes);
}

}  // namespace

bound_operand::bound_operand(const csr_state& matrix, const dense_operand& operand,
                             const operand_use& use, const origin& from)
    : matrix_(&matrix),
      operand_(operand),
      use_(use),
      from_(from),
      layout_{.element_size = matrix.shape().value_type.size,
              .width = use.width,
              .stride = operand.leading_dimension.value_or(use.width)},
      rows_(use.covers == coverage::own_rows ? matrix.shape().rows : matrix.shape().cols),
      windows_(matrix.shard_count()) {
  if (layout_.stride < layout_.width) {
    refuse(from.label, use.name, " has a leading dimension of ", layout_.stride, " and ", use.width,
           " columns; the leading dimension must be at least the number of columns");
  }
  static_cast<void>(checked_bytes(from.label, rows_,
                                  checked_bytes(from.label, layout_.stride, layout_.element_size)));
  group_state& group = matrix.values().group(from.label);
  if (operand.array != nullptr) {
    operand.array->check_group(group, from.label, use.name);
    check_length(operand.array->size());
  } else if (operand.replica != nullptr) {
    operand.replica->copies().check_group(group, from.label, use.name);
    check_length(operand.replica->size());
  } else if (operand.pointer == nullptr && layout_.extent(rows_) != 0) {
    refuse(from.label, use.name, " is a null pointer, and must have ", layout_.extent(rows_),
           " elements");
  }
  whole_ = regions(0, 0, rows_);
  is_one_range_ = adjoining(whole_);
  if (use.mode != access_mode::read && overlaps(matrix.values())) {
    refuse(from.label, use.name, " overlaps the matrix's values; write to another array");
  }
  // A kernel that faults on a host pointer would take the whole CUDA context with it.
  if (operand.pointer != nullptr && !whole_.empty() &&
      !group.memory().is_in_graph(operand.pointer)) {
    group.backend().check_reach({whole_.front().data, whole_.front().bytes}, {}, from);
  }
}

void bound_operand::check_length(std::size_t length) const {
  const std::size_t least = layout_.extent(rows_);
  const std::size_t most = rows_ * layout_.stride;
  if (length >= least && length <= most) {
    return;
  }
  const std::string needed = least == most ? concat(most) : concat(least, " to ", most);
  refuse(from_.label, use_.name, " has ", length, " elements and the matrix has ", rows_,
         use_.covers == coverage::own_rows ? " rows" : " columns",
         layout_.stride == 1
             ? "; they must be equal"
             : concat("; with a leading dimension of ", layout_.stride, " it must have ", needed));
}

std::vector<region> bound_operand::regions(std::size_t place, std::size_t first_row,
                                           std::size_t rows) const {
  const std::size_t first = first_row * layout_.stride;
  const std::size_t count = layout_.extent(rows);
  if (count == 0) {
    return {};
  }
  if (operand_.array != nullptr) {
    return operand_.array->regions(first, first + count);
  }
  const region all = operand_.replica != nullptr
                         ? operand_.replica->copies().at(place).memory
                         : untracked(static_cast<const std::byte*>(operand_.pointer), 0);
  return {all.part(first * layout_.element_size, count * layout_.element_size)};
}

std::vector<row_major_part> bound_operand::numbered(std::span<const region> parts) const {
  std::vector<row_major_part> all;
  all.reserve(parts.size());
  std::size_t first = 0;
  for (const region& part : parts) {
    all.push_back({.memory = part, .first = first});
    first += part.bytes / layout_.element_size;
  }
  return all;
}

bool bound_operand::overlaps(const bound_operand& other) const {
  if (!overlap(whole_, other.whole_)) {
    return false;
  }
  const std::vector<row_major_part> ours = numbered(whole_);
  return std::ranges::find_first_of(ours, other.numbered(other.whole_),
                                    [&](const row_major_part& a, const row_major_part& b) {
                                      return rows_overlap(layout_, a, other.layout_, b);
                                    }) != ours.end();
}

bool bound_operand::overlaps(const raw_array& other) const {
  return overlap(whole_, other.regions(0, other.size()));
}

bool bound_operand::is_staged() const noexcept {
  return std::ranges::any_of(windows_, &window::staged);
}

void bound_operand::bind(std::size_t index, std::size_t alignment) {
  const shard_matrix shard = matrix_->shard(index);
  const bool own = use_.covers == coverage::own_rows;
  const std::size_t rows = own ? shard.rows : shard.cols;
  window& bound = windows_[index];
  const bool is_whole = !own && operand_.replica == nullptr;
  if (!is_whole) {
    bound.own_rows = regions(shard.home.place(), own ? shard.first_row : 0, rows);
  }
  bound.parts = is_whole ? whole_ : bound.own_rows;
  const bool aligned =
      reinterpret_cast<std::uintptr_t>(bound.data()) % alignment == 0 &&
      (!layout_.has_gaps() || layout_.stride * layout_.element_size % alignment == 0);
  if (!(is_one_range_ || adjoining(bound.parts)) || !aligned) {
    const auto scratch =
        use_.mode == access_mode::read ? scratch_of<input_scratch> : scratch_of<output_scratch>;
    bound.scratch = scratch(*matrix_, index, rows * layout_.width * layout_.element_size, from_);
  }
}

void bound_operand::declare(step& work, std::size_t index) const {
  const window& bound = windows_[index];
  if (bound.staged()) {
    work.uses(bound.scratch, use_.mode);
  } else if (layout_.has_gaps()) {
    for (const row_major_part& part : numbered(bound.parts)) {
      use_rows(work, layout_, part, use_.mode);
    }
  } else if (operand_.array == nullptr || operand_.array->kind() != backing::contiguous) {
    work.uses(bound.parts, use_.mode);
  } else if (use_.covers == coverage::all_columns) {
    work.reads_with_siblings(bound.parts);
  } else {
    work.uses_range(bound.parts, use_.mode);
  }
}

void bound_operand::stage_in(batch& work) const {
  if (operand_.replica != nullptr) {
    operand_.replica->check_fresh(from_);
  }
  if (use_.mode != access_mode::write) {
    copy(work, packing::pack);
  }
}

void bound_operand::stage_out(batch& work) const {
  if (use_.mode != access_mode::read) {
    copy(work, packing::unpack);
  }
}

void bound_operand::copy(batch& work, packing direction) const {
  // Many parts that every shard needs are gathered once, and the other shards copy that.
  const region* gathered = nullptr;
  for (const window& bound : windows_) {
    if (!bound.staged()) {
      continue;
    }
    const stream& on = bound.scratch.owner->home();
    if (gathered != nullptr) {
      work.copy(on, copy_kind::place_to_place, bound.scratch, *gathered);
      continue;
    }
    for (const row_major_part& part : numbered(bound.parts)) {
      copy_rows(work, on, layout_, part, bound.scratch, direction);
    }
    if (use_.covers == coverage::all_columns && bound.parts.size() > max_direct_waits) {
      work.run(blocking::no);
      gathered = &bound.scratch;
    }
  }
}

}  // namespace sharded::detail
