#include <sharded/io/host_memory.hpp>
#include <sharded/io/triplets.hpp>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace sharded::detail {
namespace {

constexpr std::size_t most_bands = 256;
constexpr std::size_t most_slab_entries = std::size_t{1} << 21U;

}  // namespace

template <sparse_value T>
triplets<T>::triplets(const market_header& header)
    : symmetry_(header.banner.symmetry),
      band_shift_(static_cast<std::size_t>(std::bit_width(header.shape.rows / most_bands))),
      most_entries_(header.entries * (symmetry_ == market_symmetry::general ? 1 : 2)),
      slabs_(1),
      band_sizes_((header.shape.rows + band_rows() - 1) / band_rows()) {}

template <sparse_value T>
triplet_run<T> triplets<T>::store(std::size_t writer, std::span<const triplet<T>> listed) {
  const auto with_mirrors = [listed, symmetry = symmetry_](const auto& visit) {
    for (const triplet<T>& entry : listed) {
      if (symmetry != market_symmetry::general && entry.row != entry.col) {
        const T value = symmetry == market_symmetry::skew ? -entry.value : entry.value;
        visit(triplet<T>{.row = entry.col, .col = entry.row, .value = value});
      }
      visit(entry);
    }
  };
  std::vector<std::uint32_t> starts(bands() + 1);
  // Each band's slot holds its count, then its start, and once it is filled its end.
  const std::span<std::uint32_t> slots = std::span(starts).subspan(1);
  const auto slot = [slots, shift = band_shift_](const triplet<T>& entry) -> std::uint32_t& {
    return slots[static_cast<std::size_t>(entry.row) >> shift];
  };
  with_mirrors([&](const triplet<T>& entry) { ++slot(entry); });
  const std::span<triplet<T>> room = allocate(writer, std::reduce(slots.begin(), slots.end()));
  std::exclusive_scan(slots.begin(), slots.end(), slots.begin(), std::uint32_t{0});
  with_mirrors([&](const triplet<T>& entry) { room[slot(entry)++] = entry; });
  return {.entries = room, .band_starts = std::move(starts)};
}

template <sparse_value T>
void triplets<T>::append(triplet_run<T> run) {
  if (run.entries.empty()) {
    return;
  }
  for (std::size_t band = 0; band < bands(); ++band) {
    band_sizes_[band] += run.band_starts[band + 1] - run.band_starts[band];
  }
  size_ += run.entries.size();
  runs_.push_back(std::move(run));
}

template <sparse_value T>
std::span<triplet<T>> triplets<T>::allocate(std::size_t writer, std::size_t count) {
  std::vector<slab>& slabs = slabs_[writer];
  if (slabs.empty() || slabs.back().capacity() - slabs.back().size() < count) {
    std::size_t stored = 0;
    for (const slab& full : slabs) {
      stored += full.size();
    }
    const std::size_t share = most_entries_ / slabs_.size();
    const std::size_t expected = stored < share ? share - stored : share;
    reserve_on_huge_pages(slabs.emplace_back(),
                          std::max(count, std::min(expected, most_slab_entries)));
  }
  slabs.back().resize(slabs.back().size() + count);
  return std::span(slabs.back()).last(count);
}

template class triplets<float>;
template class triplets<double>;

}  // namespace sharded::detail
