#include <sharded/detail/kernels/entries.hpp>

#include "sparse/row_major.hpp"

namespace sharded::detail {
namespace {

template <class T>
struct move_element {
  row_major layout;
  T* spread;
  std::size_t spread_first;
  T* packed;
  std::size_t packed_first;
  packing direction;

  SHARDED_FN void operator()(std::size_t i) const {
    T& in_row = spread[layout.spread_index(packed_first + i) - spread_first];
    if (direction == packing::pack) {
      packed[i] = in_row;
    } else {
      in_row = packed[i];
    }
  }
};

template <class T>
task_entries move_elements(const row_major& layout, const row_major_part& part,
                           const region& packed, packing direction) {
  return make_index_entries(packed.bytes / sizeof(T),
                            move_element<T>{layout, part.memory.as<T>(), part.first, packed.as<T>(),
                                            layout.packed_index(part.first), direction});
}

/// The address, modulo the stride, at which the part's rows start.
std::size_t phase_of(const row_major& layout, const row_major_part& part) noexcept {
  const std::size_t period = layout.stride * layout.element_size;
  const std::size_t into_row = part.first % layout.stride * layout.element_size;
  return ((reinterpret_cast<std::uintptr_t>(part.memory.data) % period) + period - into_row) %
         period;
}

}  // namespace

void use_rows(step& work, const row_major& layout, const row_major_part& part, access_mode mode) {
  if (!layout.has_gaps()) {
    work.uses(part.memory, mode);
    return;
  }
  work.orders(part.memory, mode);
  const std::size_t size = layout.element_size;
  const auto declare = [&](std::size_t skipped, std::size_t run, std::size_t count) {
    if (run != 0 && count != 0) {
      work.declares({.mode = mode,
                     .first = part.memory.data + (skipped * size),
                     .bytes = run * size,
                     .count = count,
                     .stride = layout.stride * size});
    }
  };
  const std::size_t length = part.memory.bytes / size;
  const std::size_t head =
      std::min(length, (layout.stride - (part.first % layout.stride)) % layout.stride);
  const std::size_t tail = (length - head) % layout.stride;
  declare(0, layout.packed_index(part.first + head) - layout.packed_index(part.first), 1);
  declare(head, layout.width, (length - head) / layout.stride);
  declare(length - tail, std::min(tail, layout.width), 1);
}

void copy_rows(batch& work, const stream& on, const row_major& layout, const row_major_part& part,
               const region& packed, packing direction) {
  const std::size_t size = layout.element_size;
  const std::size_t first = layout.packed_index(part.first);
  const std::size_t last = layout.packed_index(part.first + (part.memory.bytes / size));
  const region own = packed.part(first * size, (last - first) * size);
  const bool packs = direction == packing::pack;
  if (!layout.has_gaps()) {
    work.copy(on, copy_kind::place_to_place, packs ? own : part.memory, packs ? part.memory : own);
  } else if (own.bytes != 0) {
    const auto entries = size == sizeof(float) ? move_elements<float> : move_elements<double>;
    step& task = work.add(on, entries(layout, part, own, direction))
                     .uses(own, packs ? access_mode::write : access_mode::read);
    use_rows(task, layout, part, packs ? access_mode::read : access_mode::write);
  }
}

bool rows_overlap(const row_major& a_layout, const row_major_part& a, const row_major& b_layout,
                  const row_major_part& b) noexcept {
  if (!overlap(a.memory, b.memory)) {
    return false;
  }
  if (a_layout.stride != b_layout.stride) {
    return true;
  }
  const std::size_t period = a_layout.stride * a_layout.element_size;
  const std::size_t apart = (phase_of(b_layout, b) + period - phase_of(a_layout, a)) % period;
  return apart < a_layout.width * a_layout.element_size ||
         period - apart < b_layout.width * b_layout.element_size;
}

}  // namespace sharded::detail
