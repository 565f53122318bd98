#include <sharded/cusparse.hpp>
#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/kernels/entries.hpp>
#include <sharded/places/atomic.hpp>

#include "array/buffer.hpp"
#include "cusparse/known_faults.hpp"
#include "cusparse/wrappers.hpp"
#include "runtime/group_state.hpp"
#include "sparse/engine.hpp"
#include "sparse/row_major.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <vector>

// The cuSPARSE engine. It refuses a shard that repeats a column in a row, leaves to the native
// engine the products that cuSPARSE is known to get wrong, and plans the rest. Two small kernels
// may run just before a call of cuSPARSE, to give its operands the form that it needs.
namespace sharded {
namespace detail::vendor {
namespace {

/// Raises the flag if a row's columns do not strictly ascend.
struct flag_unsorted_row {
  const std::int32_t* offsets;
  const std::int32_t* colinds;
  int* flag;

  SHARDED_FN void operator()(std::size_t row) const {
    for (std::int64_t k = std::int64_t{offsets[row]} + 1; k < offsets[row + 1]; ++k) {
      if (colinds[k - 1] >= colinds[k]) {
        atomic_exchange(flag, 1);
        return;
      }
    }
  }
};

bool rows_ascend(const shard_matrix& shard, const origin& from) {
  std::array<int, 1> unsorted{};
  const buffer<int> flag(shard.home, 1, from);
  flag.upload(unsorted, from);
  const flag_unsorted_row body{.offsets = shard.offsets.as<const std::int32_t>(),
                               .colinds = shard.colinds.as<const std::int32_t>(),
                               .flag = flag.data()};
  batch work(internals::group(shard.home), from);
  work.add(shard.home, make_index_entries(shard.rows, body))
      .reads(shard.offsets)
      .reads(shard.colinds)
      .updates(flag.memory());
  work.run(blocking::no);
  flag.download(unsorted, from);
  return unsorted[0] == 0;
}

/// Throws, naming the place in the matrix, if a row has the same column twice: cuSPARSE does not
/// promise a right result then. Blocks.
void refuse_duplicate_columns(const shard_matrix& shard, const origin& from) {
  if (rows_ascend(shard, from)) {
    return;
  }
  // Unsorted rows are rare and allowed, so the exact answer is left to the host.
  std::vector<std::int32_t> colinds(shard.nnz);
  batch work(internals::group(shard.home), from);
  work.copy(shard.home, copy_kind::place_to_host, untracked(colinds.data(), colinds.size()),
            shard.colinds);
  work.run(blocking::yes);
  const std::span<const std::int64_t> offsets = shard.host_offsets();
  for (std::size_t row = 0; row < shard.rows; ++row) {
    const auto first = colinds.begin() + (offsets[row] - offsets[0]);
    const auto last = colinds.begin() + (offsets[row + 1] - offsets[0]);
    std::sort(first, last);
    if (const auto twice = std::adjacent_find(first, last); twice != last) {
      refuse(from.label, "row ", shard.first_row + row, " has column ", *twice,
             " twice, which cuSPARSE does not allow; merge duplicates with sum_duplicates, or use "
             "the native engine");
    }
  }
}

template <class T>
struct store_factor {
  product_arguments<T> with;
  T* pair;

  SHARDED_FN void operator()(std::size_t i) const {
    pair[i] = i == 0 ? with.alpha.get() : with.beta.get();
  }
};

/// Stores alpha and beta side by side, since cuSPARSE cannot take one from the host and one from
/// the device.
template <sparse_value T>
void store_factors(const device_launch& at, const product_arguments<T>& with, T* pair) {
  make_index_entries(2, store_factor<T>{with, pair}).device(at);
}

template <class T>
struct clear_element {
  product_arguments<T> with;
  row_major layout;

  SHARDED_FN void operator()(std::size_t i) const {
    if (with.beta.get() == T{0}) {
      with.y[layout.width == layout.stride ? i : layout.spread_index(i)] = 0;
    }
  }
};

/// Zeroes y if beta is zero, since cuSPARSE may then still multiply a NaN by it.
template <sparse_value T>
void clear_if_ignored(const device_launch& at, const product_arguments<T>& with, std::size_t rows,
                      const product_shape& shape) {
  const clear_element<T> body{with, {sizeof(T), shape.width, shape.y_stride}};
  make_index_entries(rows * shape.width, body).device(at);
}

/// A shard's arrays where they are not aligned, for its SpMMs of any shape.
struct aligned_copies {
  buffer<std::byte> offsets;
  buffer<std::byte> colinds;
  buffer<std::byte> values;
};

/// Describes and preprocesses a shard that has entries. Making it blocks.
template <sparse_value T>
class cusparse_plan final : public product_plan<T> {
 public:
  cusparse_plan(const plan_request& request, algorithms chosen)
      : handle_(handle_of(*request.group, request.shard.home.place())),
        shape_(request.shape),
        rows_(request.shard.rows),
        index_bytes_(request.shard.index_bytes()),
        values_(request.shard.values),
        factors_(request.shard.home, 2, request.from) {
    shard_matrix shard = request.shard;
    const origin& from = request.from;
    if (!shape_.is_vector() && present_faults().spmm_needs_alignment) {
      aligned_ = request.shared<aligned_copies>([&] {
        return aligned_copies{.offsets = copy_unless_aligned(shard.offsets, shard.home, from),
                              .colinds = copy_unless_aligned(shard.colinds, shard.home, from),
                              .values = copy_unless_aligned(shard.values, shard.home, from)};
      });
      shard.offsets = aligned_.offsets.size() != 0 ? aligned_.offsets.memory() : shard.offsets;
      shard.colinds = aligned_.colinds.size() != 0 ? aligned_.colinds.memory() : shard.colinds;
      shard.values = aligned_.values.size() != 0 ? aligned_.values.memory() : shard.values;
    }
    // Planning wants operands, and must not be given the caller's.
    const buffer<T> x(shard.home, shard.cols * shape_.x_stride, from);
    const buffer<T> y(shard.home, shard.rows * shape_.y_stride, from);
    const auto run = [&](const std::function<void(cusparseHandle_t)>& calls) {
      const auto entry = [&](const device_launch& at) {
        const auto active = handle_.activate();
        calls(handle_.on(at.stream));
      };
      batch work(internals::group(shard.home), from);
      work.add(shard.home, {.device = entry})
          .named("plan product")
          .reads(shard.offsets)
          .reads(shard.colinds)
          .writes(x.memory())
          .writes(y.memory())
          .writes(workspace_.memory());
      work.run(blocking::yes);
    };
    const T one = 1;
    const descriptors::factors ones{&one, &one, CUSPARSE_POINTER_MODE_HOST};
    std::size_t bytes = 0;
    run([&](cusparseHandle_t bound) {
      constexpr cudaDataType type = std::same_as<T, float> ? CUDA_R_32F : CUDA_R_64F;
      described_ = handle_.own(
          std::make_unique<descriptors>(shard, shape_, type, chosen, x.data(), y.data()));
      bytes = described_->workspace_bytes(bound, ones);
    });
    workspace_ = buffer<std::byte>(shard.home, std::max(bytes, safe_alignment), from);
    run([&](cusparseHandle_t bound) { described_->preprocess(bound, ones, workspace_.data()); });
  }

  void multiply(step& work, const product_arguments<T>& arguments) override {
    work.runs({.device = [this, arguments](const device_launch& at) { enqueue(at, arguments); }})
        .keeps(handle_.context)
        .reads(aligned_.offsets.memory())
        .reads(aligned_.colinds.memory())
        .writes(aligned_.values.memory())
        .writes(factors_.memory())
        .updates(workspace_.memory());
  }

  [[nodiscard]] std::size_t overhead_bytes() const noexcept override { return index_bytes_; }

 private:
  /// Empty if the array is aligned, which in a contiguous or adopted matrix it need not be.
  static buffer<std::byte> copy_unless_aligned(const region& array, const stream& home,
                                               const origin& from) {
    if (reinterpret_cast<std::uintptr_t>(array.data) % safe_alignment == 0) {
      return {};
    }
    buffer<std::byte> aligned(home, array.bytes, from);
    batch work(internals::group(home), from);
    work.copy(home, copy_kind::place_to_place, aligned.memory(), array);
    work.run(blocking::no);
    return aligned;
  }

  void enqueue(const device_launch& at, const product_arguments<T>& with) {
    if (aligned_.values.size() != 0) {
      // They may have been edited. The backend reports a failure, from the last error.
      static_cast<void>(cudaMemcpyAsync(aligned_.values.data(), values_.data, values_.bytes,
                                        cudaMemcpyDefault, at.stream));
    }
    const bool on_device = with.alpha.scalar != nullptr || with.beta.scalar != nullptr;
    const bool may_read_y = on_device || !shape_.is_vector() || present_faults().spmv_may_read_y;
    if (may_read_y && (with.beta.scalar != nullptr || with.beta.is_zero())) {
      clear_if_ignored(at, with, rows_, shape_);
    }
    descriptors::factors factors{&with.alpha.number, &with.beta.number, CUSPARSE_POINTER_MODE_HOST};
    if (on_device) {
      store_factors(at, with, factors_.data());
      factors = {factors_.data(), factors_.data() + 1, CUSPARSE_POINTER_MODE_DEVICE};
    }
    const auto active = handle_.activate();
    described_->bind(with.x, with.y);
    described_->multiply(handle_.on(at.stream), factors, workspace_.data());
  }

  place_handle handle_;
  product_shape shape_;
  std::size_t rows_;
  std::size_t index_bytes_;
  region values_;
  buffer<T> factors_;
  aligned_copies aligned_;
  buffer<std::byte> workspace_;
  std::shared_ptr<descriptors> described_;
};

class cusparse_kernels final : public engine {
 public:
  cusparse_kernels(cusparseSpMVAlg_t spmv, cusparseSpMMAlg_t spmm) noexcept : chosen_{spmv, spmm} {}

  [[nodiscard]] std::string_view name() const noexcept override { return "cusparse"; }

  void check(const place_group& group, std::string_view call) const override {
    if (group.backend() != backend_kind::cuda) {
      fail(error_code::unsupported, call,
           "the cuSPARSE engine needs a GPU and this group is on the CPU or simulated; use the "
           "native engine");
    }
  }

  [[nodiscard]] std::size_t alignment(const product_shape& shape) const override {
    return operand_alignment(shape, present_faults());
  }

  [[nodiscard]] std::unique_ptr<product_plan<float>> plan(const plan_request& request,
                                                          float /*type*/) const override {
    return plan_for<float>(request);
  }
  [[nodiscard]] std::unique_ptr<product_plan<double>> plan(const plan_request& request,
                                                           double /*type*/) const override {
    return plan_for<double>(request);
  }

 private:
  template <sparse_value T>
  [[nodiscard]] std::unique_ptr<product_plan<T>> plan_for(const plan_request& request) const {
    if (request.shard.nnz != 0) {
      refuse_duplicate_columns(request.shard, request.from);
    }
    const shard_size size{request.shard.rows, request.shard.cols, request.shard.nnz};
    if (!within_its_reach(size, request.shape, present_faults())) {
      return internals::state(native_engine()).plan(request, T{});
    }
    return std::make_unique<cusparse_plan<T>>(request, chosen_);
  }

  algorithms chosen_;
};

/// One for each SpMM algorithm, in the order of the enum.
std::array<cusparse_kernels, 3> engines_with(cusparseSpMVAlg_t spmv) noexcept {
  return {{{spmv, CUSPARSE_SPMM_CSR_ALG1},
           {spmv, CUSPARSE_SPMM_CSR_ALG2},
           {spmv, CUSPARSE_SPMM_CSR_ALG3}}};
}

}  // namespace
}  // namespace detail::vendor

sparse_engine cusparse_engine(const cusparse_options& options) noexcept {
  static const auto alg1 = detail::vendor::engines_with(CUSPARSE_SPMV_CSR_ALG1);
  static const auto alg2 = detail::vendor::engines_with(CUSPARSE_SPMV_CSR_ALG2);
  const auto& row = options.spmv == cusparse_spmv_algorithm::csr_alg1 ? alg1 : alg2;
  return detail::internals::make<sparse_engine>(
      row[static_cast<std::size_t>(options.spmm) % row.size()]);
}

}  // namespace sharded
