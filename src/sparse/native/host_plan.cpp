#include <sharded/detail/core/checks.hpp>

#include "core/element_types.hpp"
#include "sparse/native/arithmetic.hpp"
#include "sparse/native/native_engine.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

// The native engine on the host: the host form of the GPU's kernels, a check that the indices are
// still those that were planned, and what the simulator's clock charges for a product.
namespace sharded::detail::native {
namespace {

/// The products of entries with one column of x. `Stride` is a number or a constant.
template <sparse_value T, class Stride>
struct row_products {
  const T* values;
  const std::int32_t* colinds;
  const T* x;
  [[no_unique_address]] Stride stride;

  T operator()(std::size_t k) const noexcept {
    return multiply_rounded(values[k], x[static_cast<std::size_t>(colinds[k]) * stride]);
  }
  [[nodiscard]] row_products from(std::size_t k) const noexcept {
    return {values + k, colinds + k, x, stride};
  }
};

template <sparse_value T, class Stride>
void multiply_column(const csr_view<T> matrix, const product_arguments<T> with, Stride x_stride,
                     Stride y_stride) noexcept {
  const row_products<T, Stride> all{matrix.values, matrix.colinds, with.x, x_stride};
  const T alpha = with.alpha.get();
  const T beta = with.beta.get();
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    T* const y = with.y + (row * y_stride);
    *y = scaled(row_sum(all, matrix.offsets, row), y, alpha, beta);
  }
}

template <sparse_value T>
void multiply_on_host(const csr_view<T>& matrix, const product_shape& shape,
                      product_arguments<T> with) noexcept {
  if (shape.is_vector()) {
    constexpr std::integral_constant<std::size_t, 1> adjacent;
    multiply_column(matrix, with, adjacent, adjacent);
    return;
  }
  for (std::size_t column = 0; column < shape.width; ++column) {
    multiply_column(matrix, with, shape.x_stride, shape.y_stride);
    ++with.y;
    with.x += with.x != nullptr ? 1 : 0;  // A shard with no entries is given no x.
  }
}

/// A checksum that changes when one index does, or when two trade places. It runs before every
/// simulated product, so it is built for speed and not against collisions made on purpose.
[[nodiscard]] std::uint64_t fingerprint(std::span<const std::int32_t> indices) noexcept {
  // Fletcher's sum and sum of sums, over two indices at a time.
  std::uint64_t sum = indices.size() % 2 == 0 ? 0 : static_cast<std::uint32_t>(indices.back());
  std::uint64_t weighted = sum;
#pragma GCC unroll 4
  for (std::size_t pair = 0; pair < indices.size() / 2; ++pair) {
    std::uint64_t word = 0;
    std::memcpy(&word, indices.data() + (2 * pair), sizeof(word));
    sum += word;
    weighted += sum;
  }
  return (sum * 0x9e3779b97f4a7c15U) + weighted;
}

/// Rows are checked and then multiplied a few at a time, so the indices come from memory once.
constexpr std::size_t block_rows = 32;

template <sparse_value T>
csr_view<T> block_at(csr_view<T> matrix, std::size_t first_row) noexcept {
  matrix.offsets += first_row;
  matrix.rows = std::min(block_rows, matrix.rows - first_row);
  return matrix;
}

template <sparse_value T>
std::uint64_t fingerprint_of(const csr_view<T>& block) noexcept {
  return fingerprint({block.colinds + block.offsets[0], block.colinds + block.offsets[block.rows]});
}

template <sparse_value T>
void multiply_checked(const csr_view<T>& matrix, std::span<const std::uint64_t> planned,
                      const product_shape& shape, product_arguments<T> arguments) {
  for (std::size_t i = 0; i < planned.size(); ++i) {
    const csr_view<T> block = block_at(matrix, i * block_rows);
    // A GPU's plan holds copies of the indices, and would go on using the old ones in silence.
    if (fingerprint_of(block) != planned[i]) {
      refuse(shape.is_vector() ? "spmv" : "spmm",
             "the column indices have been edited since the matrix was planned;",
             " call drop_plans after editing them");
    }
    multiply_on_host(block, shape, arguments);
    if (i + 1 < planned.size()) {
      arguments.y += block.rows * shape.y_stride;
    }
  }
}

/// How many entries read x far from where both their predecessor in the row and their counterpart
/// in the row above do. The simulator's clock charges extra for these.
[[nodiscard]] std::size_t count_scattered_gathers(std::span<const std::int32_t> offsets,
                                                  const std::int32_t* colinds) noexcept {
  constexpr std::int32_t cache_line = 16;  // In doubles.
  std::size_t scattered = 0;
  for (std::size_t row = 0; row + 1 < offsets.size(); ++row) {
    const std::int32_t first = offsets[row];
    const std::int32_t above = row == 0 ? 0 : first - offsets[row - 1];
    for (std::int32_t k = first; k < offsets[row + 1]; ++k) {
      const auto near = [&](std::int32_t other) {
        return std::abs(colinds[k] - colinds[other]) <= cache_line;
      };
      const bool cached = (k > first && near(k - 1)) || (k - first < above && near(k - above));
      scattered += cached ? 0 : 1;
    }
  }
  return scattered;
}

/// What the plans of a shard know of its indices.
struct index_analysis {
  std::size_t scattered_gathers = 0;
  std::shared_ptr<std::vector<std::uint64_t>> fingerprints =
      std::make_shared<std::vector<std::uint64_t>>();
};

template <sparse_value T>
index_analysis analyze_indices(const shard_matrix& shard, const origin& from) {
  index_analysis found;
  const auto analyze = [&found, matrix = view_of<T>(shard)](const host_launch&) {
    found.scattered_gathers =
        count_scattered_gathers({matrix.offsets, matrix.rows + 1}, matrix.colinds);
    for (std::size_t row = 0; row < matrix.rows; row += block_rows) {
      found.fingerprints->push_back(fingerprint_of(block_at(matrix, row)));
    }
  };
  batch work(internals::group(shard.home), from);
  work.add(shard.home, {.host = analyze})
      .named("plan product")
      .reads(shard.offsets)
      .reads(shard.colinds);
  work.run(blocking::yes);
  return found;
}

template <sparse_value T>
class host_plan final : public product_plan<T> {
 public:
  explicit host_plan(const plan_request& request)
      : matrix_(view_of<T>(request.shard)),
        shape_(request.shape),
        index_bytes_(request.shard.index_bytes()) {
    const shard_matrix& shard = request.shard;
    const index_analysis& found =
        request.shared<index_analysis>([&] { return analyze_indices<T>(shard, request.from); });
    fingerprints_ = found.fingerprints;
    load_ = {
        .bytes = index_bytes_ + shard.values.bytes + (2 * shard.rows * shape_.width * sizeof(T)),
        .rows = shard.rows,
        .nonzeros = shard.nnz * shape_.width,
        .scattered_gathers = found.scattered_gathers};
  }

  void multiply(step& work, const product_arguments<T>& arguments) override {
    task_entries entries;
    entries.host = [matrix = matrix_, shape = shape_, planned = fingerprints_,
                    arguments](const host_launch&) {
      multiply_checked(matrix, *planned, shape, arguments);
    };
    work.runs(std::move(entries)).costs(load_);
  }

  [[nodiscard]] std::size_t overhead_bytes() const noexcept override { return index_bytes_; }

 private:
  csr_view<T> matrix_;
  product_shape shape_;
  std::size_t index_bytes_;
  workload load_;
  std::shared_ptr<const std::vector<std::uint64_t>> fingerprints_;
};

}  // namespace

template <sparse_value T>
std::unique_ptr<product_plan<T>> make_host_plan(const plan_request& request) {
  return std::make_unique<host_plan<T>>(request);
}

SHARDED_INSTANTIATE(REAL, make_host_plan);

}  // namespace sharded::detail::native
