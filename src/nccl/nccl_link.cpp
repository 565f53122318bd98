// Messages between GPUs by NCCL's send and receive, with a watchdog that turns a hang into an
// error.

#include <sharded/detail/core/checks.hpp>

#include "mpi/nccl_hooks.hpp"
#include "runtime/cuda/relaxed_scope.hpp"
#include "runtime/group_state.hpp"
#include "runtime/link_health.hpp"

#include <cuda_runtime_api.h>
#include <nccl.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

namespace sharded::detail {
namespace {

using wall_clock = std::chrono::steady_clock;
using seconds = std::chrono::duration<double>;

void check_cuda(cudaError_t status, std::string_view function) {
  if (status != cudaSuccess) {
    fail(error_code::backend_failure, "NCCL", function, " failed: ", cudaGetErrorString(status));
  }
}

/// Tells how long the GPU has been inside one group of messages, which NCCL itself does not. The
/// stream sets a byte before each group and clears it after, also when a graph is replayed.
class progress_marks {
 public:
  progress_marks() {
    void* memory = nullptr;
    check_cuda(cudaHostAlloc(&memory, count, cudaHostAllocMapped | cudaHostAllocPortable),
               "cudaHostAlloc");
    marks_.reset(static_cast<std::uint8_t*>(memory));
    std::fill_n(marks_.get(), count, idle);
  }

  /// Groups on different streams may overlap, so each takes another byte.
  [[nodiscard]] std::uint8_t* enter(native_stream on) {
    std::uint8_t* const mark = marks_.get() + (taken_++ % count);
    check_cuda(cudaMemsetAsync(mark, entered, 1, on), "cudaMemsetAsync");
    return mark;
  }
  static void leave(std::uint8_t* mark, native_stream on) {
    check_cuda(cudaMemsetAsync(mark, idle, 1, on), "cudaMemsetAsync");
  }

  /// For the watchdog, which overwrites a mark so as to notice when the stream writes it again.
  [[nodiscard]] seconds longest_stay() {
    const wall_clock::time_point now = wall_clock::now();
    seconds longest{};
    for (std::size_t k = 0; k < count; ++k) {
      const std::atomic_ref mark(marks_.get()[k]);
      if (std::uint8_t found = entered; mark.compare_exchange_strong(found, noticed)) {
        since_[k] = now;
      } else if (found == noticed) {
        longest = std::max<seconds>(longest, now - since_[k]);
      }
    }
    return longest;
  }

 private:
  static constexpr std::size_t count = 1024;
  static constexpr std::uint8_t idle = 0;
  static constexpr std::uint8_t entered = 1;
  static constexpr std::uint8_t noticed = 2;

  std::unique_ptr<std::uint8_t, decltype(&cudaFreeHost)> marks_{nullptr, cudaFreeHost};
  std::size_t taken_ = 0;
  std::array<wall_clock::time_point, count> since_{};
};

/// NCCL's communicator, in the mode in which no call blocks, so that it can always be aborted.
class nccl_session {
 public:
  nccl_session(int device, std::shared_ptr<link_health> health)
      : device_(device), health_(std::move(health)) {}

  [[nodiscard]] const std::shared_ptr<link_health>& health() const noexcept { return health_; }

  void connect(const ncclUniqueId& id, std::size_t rank, std::size_t ranks) {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;  // NOLINT: NCCL's macro
    config.blocking = 0;
    config.cgaClusterSize = 0;  // A green context cannot launch NCCL's usual clusters of blocks.
    const std::scoped_lock lock(mutex_);
    finish(ncclCommInitRankConfig(&handle_, static_cast<int>(ranks), id, static_cast<int>(rank),
                                  &config));
  }

  void pass(const message_group& messages, native_stream on) {
    // CUDA's calls block once its queue is full, so the watchdog must be free meanwhile.
    std::uint8_t* const mark = marks_.enter(on);
    launch(messages, on);
    progress_marks::leave(mark, on);
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    closed_.notify_one();
  }

  /// The watchdog's thread. It ends the communicator, which waits for every graph that uses it.
  void watch() {
    const relaxed_scope beside_captures;
    static_cast<void>(cudaSetDevice(device_));
    std::unique_lock lock(mutex_);
    while (!is_closed_ && !health_->has_failed()) {
      closed_.wait_for(lock, std::chrono::milliseconds(50));
      note(state());
      health_->note_wait(marks_.longest_stay());
    }
    if (!health_->has_failed()) {
      // Messages that are still on their way must arrive.
      await(ncclCommFinalize(handle_));
    }
    lock.unlock();
    if (health_->has_failed()) {
      ncclCommAbort(handle_);
    } else {
      ncclCommDestroy(handle_);
    }
  }

 private:
  void launch(const message_group& messages, native_stream on) {
    const std::scoped_lock lock(mutex_);
    health_->check();
    static_cast<void>(ncclGroupStart());
    // The end of the group reports what any of its calls found wrong.
    for (const auto& [peer, bytes] : messages.sends) {
      ncclSend(bytes.data(), bytes.size(), ncclUint8, static_cast<int>(peer), handle_, on);
    }
    for (const auto& [peer, bytes] : messages.receives) {
      ncclRecv(bytes.data(), bytes.size(), ncclUint8, static_cast<int>(peer), handle_, on);
    }
    finish(ncclGroupEnd());
  }

  [[nodiscard]] ncclResult_t state() const {
    ncclResult_t found = ncclSuccess;
    const ncclResult_t asked = ncclCommGetAsyncError(handle_, &found);
    return asked != ncclSuccess ? asked : found;
  }

  void note(ncclResult_t status) {
    if (status != ncclSuccess && status != ncclInProgress) {
      health_->fail(concat("NCCL: ", ncclGetErrorString(status), ": ", ncclGetLastError(handle_),
                           "; the transport mpi works without NCCL"));
    }
  }

  void await(ncclResult_t status) {
    const wall_clock::time_point start = wall_clock::now();
    while (status == ncclInProgress && !health_->has_failed()) {
      const seconds waited = wall_clock::now() - start;
      health_->note_wait(waited);
      if (waited > std::chrono::milliseconds(10)) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      std::this_thread::yield();
      status = state();
    }
    note(status);
  }

  void finish(ncclResult_t status) {
    await(status);
    health_->check();
  }

  int device_;
  std::shared_ptr<link_health> health_;
  progress_marks marks_;
  std::mutex mutex_;
  std::condition_variable closed_;
  bool is_closed_ = false;
  ncclComm_t handle_ = nullptr;
};

class nccl_link final : public message_link {
 public:
  nccl_link(int device, std::shared_ptr<link_health> health)
      : device_(device), session_(std::make_shared<nccl_session>(device, std::move(health))) {}
  nccl_link(const nccl_link&) = delete;
  nccl_link& operator=(const nccl_link&) = delete;

  /// A graph of the caller's own may outlive the link. The watchdog then stays behind for it.
  ~nccl_link() override {
    session_->close();
    if (ended_.valid()) {
      static_cast<void>(ended_.wait_for(std::chrono::seconds(10)));
    }
    const relaxed_scope beside_captures;
    std::exchange(session_, nullptr)->health()->close();
  }

  void connect(const ncclUniqueId& id, std::size_t rank, std::size_t ranks) {
    const std::exception_ptr failure = quietly([&] { session_->connect(id, rank, ranks); });
    std::packaged_task<void()> watchdog(
        [session = session_]() mutable { std::exchange(session, nullptr)->watch(); });
    ended_ = watchdog.get_future();
    std::thread(std::move(watchdog)).detach();
    if (failure) {
      std::rethrow_exception(failure);
    }
  }

  void check(const stream& on, std::string_view call) override {
    backend& runner = internals::group(on).backend();
    if (runner.kind() != backend_kind::cuda || runner.places()[on.place()].device != device_) {
      refuse(call, "the communicator's transport is NCCL on GPU ", device_,
             ", and the stream is elsewhere; make a communicator for its group");
    }
    session_->health()->check();
    runner.depend_on(session_->health());
  }

  [[nodiscard]] task_entries pass(message_group messages) override {
    return {.device = [session = session_.get(), all = std::move(messages)](
                          const device_launch& launch) { session->pass(all, launch.stream); }};
  }

 private:
  int device_;
  std::shared_ptr<nccl_session> session_;
  std::future<void> ended_;
};

std::array<char, 16> identify_gpu(int device) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, device), "cudaGetDeviceProperties");
  return std::to_array(properties.uuid.bytes);
}

std::shared_ptr<message_link> connect_gpus(const process_group& processes, const place_group& group,
                                           const std::shared_ptr<link_health>& health) {
  ncclUniqueId id{};
  std::shared_ptr<nccl_link> link;
  // NCCL takes the current device for the rank's. The end of `current` restores the caller's.
  const auto on_gpu = [&](const auto& step) {
    processes.together([&] {
      const std::unique_ptr<handle> current = internals::state(group).backend().activate(0);
      const relaxed_scope beside_captures;
      check_cuda(cudaSetDevice(group.place(0).device), "cudaSetDevice");
      step();
    });
  };
  on_gpu([&] {
    link = std::make_shared<nccl_link>(group.place(0).device, health);
    if (const ncclResult_t status = processes.rank() == 0 ? ncclGetUniqueId(&id) : ncclSuccess;
        status != ncclSuccess) {
      fail(error_code::backend_failure, "NCCL", ncclGetErrorString(status), ": ",
           ncclGetLastError(nullptr));
    }
  });
  id = processes.all_gather(id, "mpi_communicator").front();
  on_gpu([&] { link->connect(id, processes.rank(), processes.size()); });
  return link;
}

}  // namespace
}  // namespace sharded::detail

const sharded::detail::nccl_hooks sharded_nccl_hooks{sharded::detail::identify_gpu,
                                                     sharded::detail::connect_gpus};
