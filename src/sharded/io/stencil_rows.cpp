#include <sharded/io/row_source.hpp>

#include <cstdlib>

namespace sharded::detail {
namespace {

struct stencil {
  int dimensions;
  int most_axes;  ///< How many coordinates of a neighbour may differ from the point's.
  int unknowns;   ///< Rows a grid point.
};

struct point {
  std::int64_t x;
  std::int64_t y;
  std::int64_t z;
};

/// The Kronecker product of a Laplacian with Dirichlet edges and a block with ones on its diagonal
/// and quarters elsewhere. Both are symmetric positive definite, so the product is.
class stencil_source final : public row_source {
 public:
  stencil_source(std::size_t side, stencil shape)
      : side_(static_cast<std::int64_t>(side)),
        depth_(shape.dimensions == 3 ? side_ : 1),
        unknowns_(shape.unknowns) {
    for (int code = 0; code < 27; ++code) {
      const point step{.x = (code % 3) - 1, .y = (code / 3 % 3) - 1, .z = (code / 9) - 1};
      const std::int64_t axes = std::abs(step.x) + std::abs(step.y) + std::abs(step.z);
      if (axes <= shape.most_axes && (shape.dimensions == 3 || step.z == 0)) {
        steps_.push_back(step);
      }
    }
  }

  std::size_t most_nonzeros(std::size_t first, std::size_t last) override {
    return (last - first) * steps_.size() * static_cast<std::size_t>(unknowns_);
  }

  void make_row(std::size_t row, sparse_row& out) override {
    const std::int64_t centre = static_cast<std::int64_t>(row) / unknowns_;
    const std::int64_t own = static_cast<std::int64_t>(row) % unknowns_;
    const point at{.x = centre % side_, .y = centre / side_ % side_, .z = centre / side_ / side_};
    const auto diagonal = static_cast<double>(steps_.size() - 1);
    for (const point& step : steps_) {
      const point to{.x = at.x + step.x, .y = at.y + step.y, .z = at.z + step.z};
      if (!inside(to)) {
        continue;
      }
      const std::int64_t neighbour = (((to.z * side_) + to.y) * side_) + to.x;
      const double weight = neighbour == centre ? diagonal : -1.0;
      for (std::int64_t unknown = 0; unknown < unknowns_; ++unknown) {
        out.columns.push_back(static_cast<std::int32_t>((neighbour * unknowns_) + unknown));
        out.values.push_back(unknown == own ? weight : weight / 4);
      }
    }
  }

 private:
  [[nodiscard]] bool inside(const point& p) const {
    return p.x >= 0 && p.x < side_ && p.y >= 0 && p.y < side_ && p.z >= 0 && p.z < depth_;
  }

  std::int64_t side_;
  std::int64_t depth_;
  std::int64_t unknowns_;
  std::vector<point> steps_;  ///< In the order of their columns.
};

std::unique_ptr<row_source> stencil_rows(std::size_t side, stencil shape) {
  return std::make_unique<stencil_source>(side, shape);
}

}  // namespace

std::unique_ptr<row_source> poisson5_rows(std::size_t side) {
  return stencil_rows(side, {.dimensions = 2, .most_axes = 1, .unknowns = 1});
}

std::unique_ptr<row_source> poisson7_rows(std::size_t side) {
  return stencil_rows(side, {.dimensions = 3, .most_axes = 1, .unknowns = 1});
}

std::unique_ptr<row_source> poisson27_rows(std::size_t side) {
  return stencil_rows(side, {.dimensions = 3, .most_axes = 3, .unknowns = 1});
}

std::unique_ptr<row_source> fem3_rows(std::size_t side) {
  return stencil_rows(side, {.dimensions = 3, .most_axes = 3, .unknowns = 3});
}

}  // namespace sharded::detail
