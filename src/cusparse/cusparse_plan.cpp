#include "cusparse/cusparse_plan.hpp"

#include "array/buffer.hpp"
#include "core/element_types.hpp"
#include "cusparse/known_faults.hpp"
#include "cusparse/prologue.hpp"
#include "runtime/group_state.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <optional>

namespace sharded::detail::vendor {
namespace {

/// A shard's arrays where they are not aligned, for its SpMMs of any shape.
struct aligned_copies {
  buffer<std::byte> colinds;
  buffer<std::byte> values;
};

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
        return aligned_copies{.colinds = copy_unless_aligned(shard.colinds, shard.home, from),
                              .values = copy_unless_aligned(shard.values, shard.home, from)};
      });
      shard.colinds = aligned_.colinds.size() != 0 ? aligned_.colinds.memory() : shard.colinds;
      shard.values = aligned_.values.size() != 0 ? aligned_.values.memory() : shard.values;
    }
    // Planning wants operands, and must not be given the caller's.
    const buffer<T> x(shard.home, shard.cols * shape_.x_stride, from);
    const buffer<T> y(shard.home, shard.rows * shape_.y_stride, from);
    const auto active = handle_.activate();
    described_.emplace(shard, shape_, std::same_as<T, float> ? CUDA_R_32F : CUDA_R_64F, chosen,
                       x.data(), y.data());

    const auto run = [&](const std::function<void(const device_launch&)>& entry) {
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
    run([&](const device_launch& at) {
      bytes = described_->workspace_bytes(handle_.on(at.stream), ones);
    });
    workspace_ = buffer<std::byte>(shard.home, std::max(bytes, safe_alignment), from);
    run([&](const device_launch& at) {
      described_->preprocess(handle_.on(at.stream), ones, workspace_.data());
    });
  }

  cusparse_plan(const cusparse_plan&) = delete;
  cusparse_plan& operator=(const cusparse_plan&) = delete;
  ~cusparse_plan() override {
    handle_.group->defer(quietly([this] {
      const auto active = handle_.activate();
      described_.reset();
    }));
  }

  void multiply(step& work, const product_arguments<T>& arguments) override {
    work.runs({.device = [this, arguments](const device_launch& at) { enqueue(at, arguments); }})
        .keeps(handle_.context)
        .reads(aligned_.colinds.memory())
        .writes(aligned_.values.memory())
        .writes(factors_.memory())
        .updates(workspace_.memory());
  }

  [[nodiscard]] std::size_t overhead_bytes() const noexcept override { return index_bytes_; }

 private:
  /// Empty if the array is aligned, which in a contiguous matrix it need not be.
  static buffer<std::byte> copy_unless_aligned(const region& array, const stream& home,
                                               const origin& from) {
    if (reinterpret_cast<std::uintptr_t>(array.data) % safe_alignment == 0) {
      return {};
    }
    buffer<std::byte> room(home, array.bytes, from);
    batch work(internals::group(home), from);
    work.copy(home, copy_kind::place_to_place, room.memory(), array);
    work.run(blocking::no);
    return room;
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
  std::optional<descriptors> described_;
};

}  // namespace

template <sparse_value T>
std::unique_ptr<product_plan<T>> make_cusparse_plan(const plan_request& request,
                                                    algorithms chosen) {
  return std::make_unique<cusparse_plan<T>>(request, chosen);
}

SHARDED_INSTANTIATE(REAL, make_cusparse_plan);

}  // namespace sharded::detail::vendor
