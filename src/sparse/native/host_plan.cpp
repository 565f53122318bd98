#include "sparse/native/host_plan.hpp"

#include <sharded/detail/core/checks.hpp>

#include "core/element_types.hpp"
#include "sparse/native/fingerprint.hpp"
#include "sparse/native/gather_survey.hpp"
#include "sparse/native/host_product.hpp"

#include <algorithm>
#include <vector>

namespace sharded::detail::native {
namespace {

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

/// What the plans of a shard know of its indices.
struct index_survey {
  std::size_t scattered_gathers = 0;
  std::shared_ptr<std::vector<std::uint64_t>> fingerprints =
      std::make_shared<std::vector<std::uint64_t>>();
};

template <sparse_value T>
index_survey survey_indices(const shard_matrix& shard, const origin& from) {
  index_survey found;
  const auto survey = [&found, matrix = view_of<T>(shard)](const host_launch&) {
    found.scattered_gathers =
        count_scattered_gathers({matrix.offsets, matrix.rows + 1}, matrix.colinds);
    for (std::size_t row = 0; row < matrix.rows; row += block_rows) {
      found.fingerprints->push_back(fingerprint_of(block_at(matrix, row)));
    }
  };
  batch work(internals::group(shard.home), from);
  work.add(shard.home, {.host = survey})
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
    const index_survey& found =
        request.shared<index_survey>([&] { return survey_indices<T>(shard, request.from); });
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
