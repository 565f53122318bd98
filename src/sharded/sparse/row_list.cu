#include <sharded/kernels/entries.hpp>
#include <sharded/sparse/row_list.hpp>

#include <utility>

namespace sharded::detail {
namespace {

enum class row_move : std::uint8_t { gather, scatter };

template <sparse_value T>
struct move_listed_element {
  T* whole;
  T* packed;
  const std::int32_t* rows;
  std::size_t width;
  row_move direction;

  SHARDED_FN void operator()(std::size_t i) const {
    const std::size_t entry = width == 1 ? i : i / width;
    T& element = whole[(static_cast<std::size_t>(rows[entry]) * width) + (i - (entry * width))];
    if (direction == row_move::gather) {
      packed[i] = element;
    } else {
      element = packed[i];
    }
  }
};

template <sparse_value T>
step& add_move(batch& work, const stream& on, const raw_array& whole, const region& packed,
               const region& rows, std::size_t width, row_move direction) {
  const move_listed_element<T> move{reinterpret_cast<T*>(whole.contiguous_data("spmv")),
                                    packed.as<T>(), rows.as<const std::int32_t>(), width,
                                    direction};
  return work.add(on, make_index_entries(packed.bytes / sizeof(T), move))
      .named(direction == row_move::gather ? "gather rows" : "scatter rows")
      .reads(rows)
      .costs({.bytes = (2 * packed.bytes) + rows.bytes});
}

}  // namespace

template <sparse_value T>
row_list<T>::row_list(const stream& home, std::vector<std::int32_t> rows, const origin& from)
    : rows_(std::move(rows)), on_place_(home, rows_.size(), from) {
  on_place_.upload(rows_, from);
}

template <sparse_value T>
region row_list<T>::listed(std::size_t first, std::size_t count) const noexcept {
  return on_place_.memory().part(first * sizeof(std::int32_t), count * sizeof(std::int32_t));
}

template <sparse_value T>
void row_list<T>::add_part(batch& work, const raw_array& whole, std::size_t width, const stream& on,
                           const region& packed, std::size_t first) const {
  if (packed.bytes != 0) {
    add_move<T>(work, on, whole, packed, listed(first, packed.bytes / sizeof(T) / width), width,
                row_move::gather)
        .uses_range(whole.regions(0, whole.size()), access_mode::read)
        .writes(packed);
  }
}

template <sparse_value T>
void row_list<T>::add_gather(batch& work, const raw_array& whole, std::size_t width,
                             const stream& on, const region& packed) const {
  add_part(work, whole, width, on, packed, 0);
}

template <sparse_value T>
void row_list<T>::add_gather(batch& work, const raw_array& whole, std::size_t width,
                             const raw_array& packed) const {
  for (const extent& shard : packed.extents()) {
    if (shard.end <= size() * width) {
      add_part(work, whole, width, shard.home(), shard.memory, shard.begin / width);
    }
  }
}

template <sparse_value T>
void row_list<T>::add_scatter(batch& work, const raw_array& whole, std::size_t width,
                              const raw_array& packed) const {
  for (const extent& shard : packed.extents()) {
    if (shard.size() != 0) {
      const std::size_t first = shard.begin / width;
      const std::size_t count = shard.size() / width;
      const auto low = static_cast<std::size_t>(rows_[first]);
      const auto high = static_cast<std::size_t>(rows_[first + count - 1]) + 1;
      add_move<T>(work, shard.home(), whole, shard.memory, listed(first, count), width,
                  row_move::scatter)
          .reads(shard.memory)
          .uses_range(whole.regions(low * width, high * width), access_mode::update);
    }
  }
}

template class row_list<float>;
template class row_list<double>;

}  // namespace sharded::detail
