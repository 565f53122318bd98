#include <sharded/io/fields.hpp>
#include <sharded/io/triangle_watch.hpp>

#include <algorithm>
#include <utility>

namespace sharded::detail {

template <sparse_value T>
triangles triangles_of(std::span<const triplet<T>> listed) {
  return {.lower = std::ranges::any_of(listed, [](const auto& at) { return at.row > at.col; }),
          .upper = std::ranges::any_of(listed, [](const auto& at) { return at.row < at.col; })};
}

template <sparse_value T>
void triangle_watch<T>::add(line_reader& lines, std::span<const triplet<T>> listed, triangles used,
                            const triplets<T>& earlier) {
  const triangles before = std::exchange(
      seen_, {.lower = seen_.lower || used.lower, .upper = seen_.upper || used.upper});
  // Nearly every file keeps to one triangle, so sightings are kept only once one has not.
  if (!seen_.lower || !seen_.upper) {
    return;
  }
  sightings_.reserve(entries_);
  if (before.lower != before.upper) {
    earlier.for_each([&](const triplet<T>& entry) {
      if ((entry.row < entry.col) == before.upper) {
        sight(entry, 0);
      }
    });
  }
  for (const triplet<T>& entry : listed) {
    static_cast<void>(next_fields(lines));
    sight(entry, lines.line());
  }
}

template <sparse_value T>
void triangle_watch<T>::sight(const triplet<T>& entry, std::size_t line) {
  if (entry.row != entry.col) {
    sightings_.push_back({.row = std::max(entry.row, entry.col),
                          .col = std::min(entry.row, entry.col),
                          .line = line,
                          .upper = entry.row < entry.col});
  }
}

template <sparse_value T>
void triangle_watch<T>::reject_mirrored_pairs(const line_reader& file) {
  std::vector<sighting> sorted = std::move(sightings_);
  std::ranges::sort(sorted);
  const auto pair = std::ranges::adjacent_find(sorted, [](const auto& a, const auto& b) {
    return a.row == b.row && a.col == b.col && a.upper != b.upper;
  });
  if (pair != sorted.end()) {
    fail(error_code::bad_input, file.where(pair[1].line), "both (", pair->row + 1, ", ",
         pair->col + 1, ") and (", pair->col + 1, ", ", pair->row + 1,
         ") are listed, which symmetry would count twice; if the file holds both triangles, ",
         "make the banner say general");
  }
}

template triangles triangles_of(std::span<const triplet<float>>);
template triangles triangles_of(std::span<const triplet<double>>);
template class triangle_watch<float>;
template class triangle_watch<double>;

}  // namespace sharded::detail
