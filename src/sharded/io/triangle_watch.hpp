#pragma once

#include <sharded/io/line_reader.hpp>
#include <sharded/io/triplets.hpp>

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace sharded::detail {

/// Which sides of the diagonal hold entries.
struct triangles {
  bool lower = false;
  bool upper = false;
};

template <sparse_value T>
[[nodiscard]] triangles triangles_of(std::span<const triplet<T>> listed);

/// Finds an entry that a symmetric file lists along with its mirror image.
template <sparse_value T>
class triangle_watch {
 public:
  explicit triangle_watch(std::size_t entries) : entries_(entries) {}

  /// Whether it keeps a list of `bytes()`, once it has taken in a block in the triangles `used`.
  [[nodiscard]] bool lists(triangles used) const {
    return (seen_.lower || used.lower) && (seen_.upper || used.upper);
  }
  [[nodiscard]] double bytes() const { return static_cast<double>(entries_) * sizeof(sighting); }

  /// Takes in the next block, whose `lines` hold `listed`, in the triangles `used`.
  void add(line_reader& lines, std::span<const triplet<T>> listed, triangles used,
           const triplets<T>& earlier);

  /// Frees the list.
  void reject_mirrored_pairs(const line_reader& file);

 private:
  /// An entry off the diagonal, folded into the lower triangle.
  struct sighting {
    std::int32_t row;
    std::int32_t col;
    std::size_t line;
    bool upper;

    friend auto operator<=>(const sighting&, const sighting&) = default;
  };

  void sight(const triplet<T>& entry, std::size_t line);

  std::size_t entries_;
  triangles seen_;
  std::vector<sighting> sightings_;
};

}  // namespace sharded::detail
