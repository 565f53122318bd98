// R-MAT drops each edge into quadrants with probabilities 0.57, 0.19, 0.19 and 0.05, once for each
// bit of an index. Drawing it edge by edge would need every edge to make one row. The same
// distribution is drawn here in two steps: a binary tree over the rows deals the edges out, 76% to
// the upper half at each node, and each of a row's edges then draws its column given the row.

#include <sharded/io/keyed_random.hpp>
#include <sharded/io/row_source.hpp>

#include <bit>
#include <cmath>

namespace sharded::detail {
namespace {

constexpr std::size_t edges_a_vertex = 16;
constexpr std::int64_t upper_percent = 76;

/// How many of a tree node's edges go to the upper half of its rows: a binomial draw.
std::size_t upper_edges(std::size_t node, std::size_t edges) {
  keyed_random random(keyed_random::purpose::edge_counts, node);
  if (edges < 256) {
    std::size_t upper = 0;
    for (std::size_t edge = 0; edge < edges; ++edge) {
      upper += random.below(100) < upper_percent ? 1U : 0U;
    }
    return upper;
  }
  // The normal limit, from twelve uniform draws. Six deviations stay inside [0, edges], and the
  // only floating-point step is a square root, which IEEE 754 rounds one way.
  constexpr std::int64_t one = 1 << 16;
  std::int64_t normal = -6 * one;
  for (int draw = 0; draw < 12; ++draw) {
    normal += static_cast<std::int64_t>(random.below(one + 1));
  }
  const std::int64_t mean = static_cast<std::int64_t>(edges) * upper_percent;
  const auto deviation =
      static_cast<std::int64_t>(std::sqrt(static_cast<double>(mean * (100 - upper_percent))));
  return static_cast<std::size_t>((mean + (normal * deviation / one) + 50) / 100);
}

/// Columns for two edges of a row, one in each half of the word. A column bit is set with
/// probability 0.19/0.76 = 1/4 where the row's bit is clear, and 0.05/0.24 = 1/4 * 5/6 elsewhere.
std::uint64_t two_columns(keyed_random& random, std::uint64_t row) {
  // Or-ing in a random word maps a bit's probability p to (1 + p)/2, and and-ing to p/2. Five
  // rounds of both take 1/2 to 2/3 within 2^-12, and a last or takes that to 5/6.
  std::uint64_t kept = random.bits();
  for (int round = 0; round < 5; ++round) {
    kept &= random.bits();
    kept |= random.bits();
  }
  kept |= random.bits();
  kept |= ~(row | (row << 32U));
  kept &= random.bits();
  return kept & random.bits();
}

class rmat_source final : public row_source {
 public:
  explicit rmat_source(std::size_t scale) : scale_(scale), rows_(std::size_t{1} << scale) {
    path_.resize(scale + 1);
    path_[0] = {.before = 0, .edges = edges_a_vertex * rows_};
    descend(0, 0);
  }

  std::size_t most_nonzeros(std::size_t first, std::size_t last) override {
    return edges_before(last) - edges_before(first);
  }

  void make_row(std::size_t row, sparse_row& out) override {
    keyed_random random(keyed_random::purpose::columns, row);
    out.columns.resize(leaf(row).edges);
    std::uint64_t pair = 0;
    for (std::size_t edge = 0; edge < out.columns.size(); ++edge) {
      pair = edge % 2 == 0 ? two_columns(random, row) : pair >> 32U;
      out.columns[edge] = static_cast<std::int32_t>(pair & (rows_ - 1));
    }
    sort_and_merge(out.columns);
    add_random_values(row, out);
  }

 private:
  struct subtree {
    std::size_t before = 0;  ///< Edges of earlier rows.
    std::size_t edges = 0;
  };

  std::size_t edges_before(std::size_t row) {
    return row == rows_ ? path_[0].edges : leaf(row).before;
  }

  /// Neighbouring rows share most of their path, so a run of rows costs two nodes a row.
  subtree leaf(std::size_t row) {
    const std::size_t differing_bits = std::bit_width(row ^ row_);
    descend(row, scale_ - differing_bits);
    return path_.back();
  }

  void descend(std::size_t row, std::size_t from_depth) {
    for (std::size_t depth = from_depth; depth < scale_; ++depth) {
      const std::size_t child = (rows_ + row) >> (scale_ - depth - 1);
      const auto [before, edges] = path_[depth];
      const std::size_t upper = upper_edges(child / 2, edges);
      path_[depth + 1] = child % 2 == 0 ? subtree{.before = before, .edges = upper}
                                        : subtree{.before = before + upper, .edges = edges - upper};
    }
    row_ = row;
  }

  std::size_t scale_;
  std::size_t rows_;
  std::size_t row_ = 0;
  std::vector<subtree> path_;  ///< From the root to `row_`.
};

}  // namespace

std::unique_ptr<row_source> rmat_rows(std::size_t scale) {
  return std::make_unique<rmat_source>(scale);
}

}  // namespace sharded::detail
