#include "core/element_types.hpp"
#include "runtime/group_state.hpp"
#include "solve/cuda/grid_sums.cuh"
#include "solve/cuda/resident_cg.cuh"
#include "sparse/csr_state.hpp"
#include "sparse/native/arithmetic.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

// A thread keeps x, r and p of two adjacent rows in its registers, and every block takes the scalar
// steps for itself. The blocks meet only for the two sums. With the second they also pass on z and
// p, from which each forms the elements of the next p that it needs.
namespace sharded::detail::cg_steps {
namespace {

constexpr unsigned most_threads = 1024;
constexpr unsigned thread_rows = 2;
constexpr unsigned thread_entries = 4;
/// So few entries take one block less time than several would spend on meeting.
constexpr std::size_t entries_for_one_block = 8192;

template <sparse_value T>
struct scalar_values {
  cg_state<T> state;
  norm_scales<T> scales;
  T alpha;
  T step;
  T beta;
  bool stop;
};

template <sparse_value T>
struct resident_arguments {
  resident_shape shape;
  native::csr_view<T> matrix;
  T* x;
  T* r;
  T* p;
  const T* inverse_diagonal;
  cg_state<T>* state;
  const norm_scales<T>* scales;
  T* alpha;
  T* step;
  T* beta;
  bool* stop;
  iteration_record* log;
  unsigned iterations;
  std::uint64_t* mail;
  direction_parts<T>* parts;
};

/// A block's rows of q = A p. Its shared memory holds their terms, then their values and columns if
/// those fit, and then their starts.
template <sparse_value T>
class block_product {
 public:
  __device__ block_product(const resident_arguments<T>& on, T* shared)
      : on_(on),
        terms_(shared),
        first_row_(blockIdx.x * on.shape.block_rows),
        end_row_(::min(first_row_ + on.shape.block_rows, static_cast<unsigned>(on.matrix.rows))),
        first_(on.matrix.offsets[first_row_]),
        entries_(on.matrix.offsets[end_row_] - first_),
        own_row_(first_row_ + (thread_rows * threadIdx.x)) {
    T* const kept_values = shared + on.shape.most_entries;
    auto* const kept_columns = reinterpret_cast<int*>(kept_values + on.shape.most_entries);
    starts_ = on.shape.keeps_matrix ? kept_columns + on.shape.most_entries
                                    : reinterpret_cast<int*>(kept_values);
    for (unsigned k = threadIdx.x; k <= on.shape.block_rows; k += blockDim.x) {
      starts_[k] = on.matrix.offsets[::min(first_row_ + k, end_row_)] - first_;
    }
    for (auto k = static_cast<int>(threadIdx.x); on.shape.keeps_matrix && k < entries_;
         k += static_cast<int>(blockDim.x)) {
      kept_values[k] = on.matrix.values[first_ + k];
      kept_columns[k] = on.matrix.colinds[first_ + k];
    }
  }

  [[nodiscard]] __device__ unsigned row(unsigned k) const { return own_row_ + k; }
  [[nodiscard]] __device__ bool has_row(unsigned k) const { return row(k) < end_row_; }

  /// For p = z + beta p. All threads call it.
  __device__ void multiply(T beta, T (&q)[thread_rows]) const {
    if (on_.shape.keeps_matrix) {
      const T* const values = terms_ + on_.shape.most_entries;
      form_terms(beta, values, reinterpret_cast<const int*>(values + on_.shape.most_entries),
                 [](const auto* at) { return *at; });
    } else {
      // The L1 cache is left to z and p.
      form_terms(beta, on_.matrix.values + first_, on_.matrix.colinds + first_,
                 [](const auto* at) { return __ldcg(at); });
    }
    __syncthreads();
    if (on_.shape.has_long_rows) {
      sum_long_rows();
      __syncthreads();
    }
    const T* own[thread_rows];
    int counts[thread_rows];
#pragma unroll
    for (unsigned k = 0; k < thread_rows; ++k) {
      const int* const start = starts_ + (row(k) - first_row_);
      const int length = has_row(k) ? start[1] - start[0] : 0;
      own[k] = terms_ + (has_row(k) ? *start : 0);
      counts[k] = length > int{native::max_sequential_row} ? 1 : length;
      q[k] = 0;
    }
    // The two sums take turns, so that one's wait hides the other's. Adding -0 changes nothing.
#pragma unroll 1
    for (int first = 0; first < ::max(counts[0], counts[1]); first += 4) {
#pragma unroll
      for (int at = first; at < first + 4; ++at) {
#pragma unroll
        for (unsigned k = 0; k < thread_rows; ++k) {
          q[k] = add_rounded(q[k], at < counts[k] ? own[k][at] : -T{0});
        }
      }
    }
  }

 private:
  template <class Load>
  __device__ void form_terms(T beta, const T* all_values, const int* all_columns,
                             const Load& load) const {
    // A block that has run out of threads takes more entries for each, and a second pass would cost
    // another wait for the L2 cache. A sixth load slows all the others.
    constexpr int batch = thread_entries + 1;
    const auto threads = static_cast<int>(blockDim.x);
    for (auto first = static_cast<int>(threadIdx.x); first < entries_; first += batch * threads) {
      int columns[batch];
      T values[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        const int at = ::min(first + (i * threads), entries_ - 1);
        columns[i] = load(all_columns + at);
        values[i] = load(all_values + at);
      }
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        const direction_parts<T> of = on_.parts[columns[i]];
        values[i] = multiply_rounded(values[i], add_multiple(of.z, beta, of.p));
      }
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (first + (i * threads) < entries_) {
          terms_[first + (i * threads)] = values[i];
        }
      }
    }
  }

  /// Eight threads sum a row, into the place of its first term. For 32 lanes each takes four,
  /// side by side, since the whole grid waits for its longest chain of additions.
  __device__ void sum_long_rows() const {
    constexpr unsigned lanes = native::subwarp_lanes;
    const unsigned lane = threadIdx.x % lanes;
    // The rows of a block are a multiple of 32, so the threads of a warp stay together.
    for (unsigned row = threadIdx.x / lanes; row < on_.shape.block_rows;
         row += blockDim.x / lanes) {
      const auto length = static_cast<unsigned>(starts_[row + 1] - starts_[row]);
      T* const own = terms_ + starts_[row];
      T sum = 0;
      if (length > native::max_subwarp_row) {
        T of[native::warp_lanes / lanes]{};
#pragma unroll 2
        for (unsigned first = lane; first < length; first += native::warp_lanes) {
#pragma unroll
          for (unsigned nth = 0; nth < native::warp_lanes / lanes; ++nth) {
            const unsigned at = first + (nth * lanes);
            of[nth] = add_rounded(of[nth], at < length ? own[at] : -T{0});
          }
        }
        sum = add_rounded(add_rounded(of[0], of[2]), add_rounded(of[1], of[3]));
      } else if (length > native::max_sequential_row) {
#pragma unroll 4
        for (unsigned at = lane; at < length; at += lanes) {
          sum = add_rounded(sum, own[at]);
        }
      }
      for (unsigned half = lanes / 2; half != 0; half /= 2) {
        sum = add_rounded(sum, __shfl_down_sync(~0U, sum, half, lanes));
      }
      __syncwarp();
      if (lane == 0 && length > native::max_sequential_row) {
        own[0] = sum;
      }
    }
  }

  const resident_arguments<T>& on_;
  T* terms_;
  unsigned first_row_;
  unsigned end_row_;
  int first_;
  int entries_;
  unsigned own_row_;
  int* starts_ = nullptr;  ///< Of each row in the block's entries, and then their end.
};

/// A thread's elements of the vectors. Its sums are over its own rows.
template <sparse_value T, bool IsJacobi>
class thread_vectors {
 public:
  __device__ thread_vectors(const resident_arguments<T>& on, const block_product<T>& product)
      : on_(on), product_(product) {
    for_own_rows([&](unsigned k, unsigned row) {
      x_[k] = on.x[row];
      r_[k] = on.r[row];
      p_[k] = on.p[row];
      inverse_[k] = on.inverse_diagonal[row];
    });
  }

  __device__ void share_parts() const {
    for_own_rows([&](unsigned k, unsigned row) { on_.parts[row] = {z(k), p_[k]}; });
  }

  /// Takes the last step, turns p, and returns the sums of its curvature. All threads call it.
  [[nodiscard]] __device__ auto turn(const scalar_values<T>& now) {
#pragma unroll
    for (unsigned k = 0; k < thread_rows; ++k) {
      update_direction{}(x_[k], p_[k], now.step, now.beta, z(k));
    }
    product_.multiply(now.beta, q_);
    return add_up([&](unsigned k) {
      if constexpr (IsJacobi) {
        return curvature_terms{}(p_[k], q_[k]);
      } else {
        return curvature_terms{}(p_[k], q_[k], inverse_[k]);
      }
    });
  }

  /// Updates r, and returns the sums of its norms.
  [[nodiscard]] __device__ std::array<T, 3> descend(const scalar_values<T>& now) {
    return add_up([&](unsigned k) {
      return residual_terms<IsJacobi>{}(now.scales, inverse_[k], r_[k], now.alpha, q_[k]);
    });
  }

  __device__ void store() const {
    for_own_rows([&](unsigned k, unsigned row) {
      on_.x[row] = x_[k];
      on_.r[row] = r_[k];
      on_.p[row] = p_[k];
    });
  }

 private:
  [[nodiscard]] __device__ T z(unsigned k) const {
    return IsJacobi ? multiply_rounded(inverse_[k], r_[k]) : r_[k];
  }

  template <class Body>
  __device__ void for_own_rows(const Body& body) const {
#pragma unroll
    for (unsigned k = 0; k < thread_rows; ++k) {
      if (product_.has_row(k)) {
        body(k, product_.row(k));
      }
    }
  }

  template <class Terms>
  [[nodiscard]] __device__ auto add_up(const Terms& terms) const {
    static_assert(thread_rows == 2);
    auto sums = terms(0);
    const auto second = terms(1);
#pragma unroll
    for (std::size_t k = 0; k < sums.size(); ++k) {
      sums[k] = add_rounded(product_.has_row(0) ? sums[k] : -T{0},
                            product_.has_row(1) ? second[k] : -T{0});
    }
    return sums;
  }

  const resident_arguments<T>& on_;
  const block_product<T>& product_;
  T x_[thread_rows]{};
  T r_[thread_rows]{};
  T p_[thread_rows]{};
  T q_[thread_rows]{};
  T inverse_[thread_rows]{};
};

template <sparse_value T, bool IsJacobi>
__global__ void __launch_bounds__(most_threads, 1)
    resident_iterations(const __grid_constant__ resident_arguments<T> on) {
  extern __shared__ __align__(16) std::byte block_terms[];
  __shared__ typename grid_sums<T>::shared for_sums;
  __shared__ slot<scalar_values<T>> kept;
  if (*on.stop) {
    return;
  }
  scalar_values<T>& now = kept.value;
  if (threadIdx.x == 0) {
    now = {*on.state, *on.scales, *on.alpha, *on.step, *on.beta, false};
  }
  grid_sums<T> grid(on.mail, for_sums);
  const block_product<T> product(on, reinterpret_cast<T*>(block_terms));
  thread_vectors<T, IsJacobi> own(on, product);
  own.share_parts();
  static_cast<void>(grid.template add_up<writes_are::published>(std::array<T, 1>{}));

  for (unsigned iteration = 0; iteration < on.iterations && !now.stop; ++iteration) {
    // One thread of the block takes a scalar step, and the others wait for it.
    const auto take = [&](const auto& scalar_step) {
      if (threadIdx.x == 0) {
        iteration_record record;
        scalar_step(record);
        if (blockIdx.x == 0) {
          on.log[iteration] = record;
        }
      }
      __syncthreads();
    };
    const auto curvature = grid.add_up(own.turn(now));
    take([&](iteration_record& record) {
      choose_step{}(curvature, now.state, now.alpha, now.step, now.stop, record);
    });
    if (now.stop) {
      break;
    }
    const std::array<T, 3> own_squares = own.descend(now);
    // Every block has read the old parts, since its share of the last sum depends on them.
    own.share_parts();
    const auto squares = grid.template add_up<writes_are::published>(own_squares);
    take([&](iteration_record& record) {
      end_iteration{.is_start = false}(squares, now.state, now.beta, now.stop, record);
    });
  }

  own.store();
  // Every block read these before the first sum.
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    *on.state = now.state;
    *on.alpha = now.alpha;
    *on.step = now.step;
    *on.beta = now.beta;
    *on.stop = now.stop;
    grid.save_round();
  }
}

template <sparse_value T>
[[nodiscard]] std::size_t shared_bytes_of(const resident_shape& shape) noexcept {
  return (shape.most_entries * (shape.keeps_matrix ? (2 * sizeof(T)) + sizeof(int) : sizeof(T))) +
         ((shape.block_rows + 1) * sizeof(int));
}

template <sparse_value T>
[[nodiscard]] auto resident_kernel(bool is_jacobi) noexcept {
  return is_jacobi ? resident_iterations<T, true> : resident_iterations<T, false>;
}

/// Nothing if a row is longer than a chunk.
std::optional<resident_shape> deal_rows(std::span<const std::int64_t> offsets,
                                        std::size_t most_blocks) {
  const std::size_t rows = offsets.size() - 1;
  const bool is_tiny = static_cast<std::size_t>(offsets.back()) <= entries_for_one_block &&
                       rows <= std::size_t{most_threads} * thread_rows;
  const std::size_t block_rows =
      std::bit_ceil(std::max<std::size_t>(ceil_div(rows, is_tiny ? 1 : most_blocks), 32));
  std::int64_t longest = 0;
  std::int64_t most_entries = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    longest = std::max(longest, offsets[row + 1] - offsets[row]);
    most_entries = std::max(most_entries, offsets[row + 1] - offsets[row & ~(block_rows - 1)]);
  }
  if (longest > native::chunk_entries) {
    return std::nullopt;
  }
  const std::size_t threads = std::max(
      {block_rows / thread_rows,
       std::bit_ceil(static_cast<std::size_t>(most_entries) / thread_entries), most_blocks});
  return resident_shape{
      .blocks = static_cast<unsigned>(ceil_div(rows, block_rows)),
      .block_rows = static_cast<unsigned>(block_rows),
      .threads = static_cast<unsigned>(std::min<std::size_t>(round_up(threads, 32), most_threads)),
      .most_entries = static_cast<unsigned>(most_entries),
      .has_long_rows = longest > native::max_sequential_row};
}

/// Of the current device, which it also allows the kernel. Zero if that cannot be launched. The
/// backend reports a failure, from the last error.
template <class Kernel>
std::size_t shared_bytes_for(Kernel kernel) {
  int device = 0;
  int bytes = 0;
  int can_cooperate = 0;
  cudaFuncAttributes own{};
  static_cast<void>(cudaGetDevice(&device));
  static_cast<void>(
      cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  static_cast<void>(cudaDeviceGetAttribute(&can_cooperate, cudaDevAttrCooperativeLaunch, device));
  static_cast<void>(cudaFuncGetAttributes(&own, kernel));
  bytes -= static_cast<int>(own.sharedSizeBytes);
  static_cast<void>(
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  return can_cooperate != 0 ? static_cast<std::size_t>(bytes) : 0;
}

}  // namespace

template <sparse_value T>
std::optional<resident_cg<T>> resident_cg<T>::plan(located<place_group> group,
                                                   const linear_operator<T>& A, bool is_jacobi) {
  const sharded_csr<T>* const matrix = A.matrix();
  // CUDA does not say that a cooperative launch waits for the SMs of a green context.
  if (group->size() != 1 || group->place(0).kind != place_kind::device || matrix == nullptr ||
      A != linear_operator<T>(*matrix) || internals::distributed(*matrix) != nullptr ||
      matrix->nnz() == 0) {
    return std::nullopt;
  }
  const std::size_t most_blocks =
      std::min<std::size_t>(group->place(0).sm_count, grid_sums<T>::most_blocks);
  if (matrix->rows() > most_blocks * most_threads * thread_rows) {
    return std::nullopt;
  }
  std::optional<resident_shape> shape = deal_rows(matrix->host_offsets(), most_blocks);
  const origin from{.label = "cg", .where = group.where()};
  const stream home = internals::state(*matrix).shard(0).home;
  std::size_t room = 0;
  batch work(internals::state(*group), from);
  work.add(home, {.device = [&](const device_launch& /*at*/) {
             room = shared_bytes_for(resident_kernel<T>(is_jacobi));
           }});
  work.run(blocking::no);
  if (shape && shared_bytes_of<T>(*shape) > room * 3 / 4) {
    shape->keeps_matrix = false;
  }
  if (!shape || shared_bytes_of<T>(*shape) > room) {
    return std::nullopt;
  }
  buffer<std::uint64_t> mail(home, grid_sums<T>::mail_words, from);
  mail.upload(std::vector<std::uint64_t>(mail.size()), from);
  return resident_cg(*shape, is_jacobi, std::move(mail),
                     buffer<direction_parts<T>>(home, matrix->rows(), from));
}

template <sparse_value T>
void resident_cg<T>::enqueue(located<place_group> group, const linear_operator<T>& A,
                             krylov_vectors<T>& v, const cg_scalars<T>& scalars,
                             sharded_array<iteration_record>& log) const {
  const csr_state& matrix = internals::state(*A.matrix());
  batch work(internals::state(*group), {.label = "cg", .where = group.where()});
  step& task =
      matrix.add_step(work, 0, access_mode::read).updates(mail_.memory()).writes(parts_.memory());
  const auto use = [&]<class Element>(Element*& pointer, const auto& container) {
    const region memory = internals::raw(container).at(0).memory;
    task.uses(memory, std::is_const_v<Element> ? access_mode::read : access_mode::update);
    pointer = memory.as<Element>();
  };
  resident_arguments<T> on{};
  on.shape = shape_;
  on.matrix = native::view_of<T>(matrix.shard(0));
  on.iterations = static_cast<unsigned>(log.size());
  on.mail = mail_.data();
  on.parts = parts_.data();
  use(on.x, v.x);
  use(on.r, v.r);
  use(on.p, v.p);
  use(on.inverse_diagonal, v.inverse_diagonal);
  use(on.state, *scalars.state);
  use(on.scales, *scalars.scales);
  use(on.alpha, *scalars.alpha);
  use(on.step, *scalars.step);
  use(on.beta, *scalars.beta);
  use(on.stop, *scalars.stop);
  use(on.log, log);
  task.runs({.device = [on, kernel = resident_kernel<T>(is_jacobi_)](const device_launch& at) {
    cudaLaunchAttribute together{};
    together.id = cudaLaunchAttributeCooperative;
    together.val.cooperative = 1;
    const cudaLaunchConfig_t config{on.shape.blocks, on.shape.threads, shared_bytes_of<T>(on.shape),
                                    at.stream,       &together,        1};
    static_cast<void>(cudaLaunchKernelEx(&config, kernel, on));
  }});
  work.run(blocking::no);
}

SHARDED_INSTANTIATE_CLASS(REAL, resident_cg);

}  // namespace sharded::detail::cg_steps
