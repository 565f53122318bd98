// The transport over MPI, which stages every message in pinned memory.

#include <sharded/detail/core/checks.hpp>

#include "array/buffer.hpp"
#include "comm/distribution.hpp"
#include "mpi/peer_messages.hpp"
#include "mpi/process_set.hpp"
#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"
#include "runtime/sequencer.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace sharded::detail {
namespace {

void check_eager(const rank_call& call) {
  group_state& group = internals::group(call.on());
  const eager_scope scope(group, call.site().label, blocking_transport_remedy);
  const sequencer order(group, call.site().label,
                        {.used = {internals::state(call.on())}, .can_capture = capturable::no});
}

struct staged_buffer : peer_buffer {
  std::size_t offset;  ///< In the pinned memory.

  [[nodiscard]] region staged(const region& pinned) const noexcept {
    return pinned.part(offset, memory.bytes);
  }
};

/// The way of a guard's buffers through the pinned memory.
class exchange_plan {
 public:
  exchange_plan(std::span<const rank_call> calls, std::size_t ranks) : calls_(calls) {
    const peer_buffers all = buffers_of(calls, ranks);
    for (const peer_buffer& next : all.sends) {
      // What goes to every rank is staged once.
      const bool repeats = !sends_.empty() && sends_.back().call == next.call &&
                           sends_.back().memory.data == next.memory.data &&
                           sends_.back().memory.bytes == next.memory.bytes;
      sends_.push_back({next, repeats ? sends_.back().offset : take(next)});
    }
    for (const peer_buffer& next : all.receives) {
      const auto is_own_part = [&](const peer_buffer& sent) {
        return sent.call == next.call && sent.is_local();
      };
      receives_.push_back(
          {next, next.is_local() ? std::ranges::find_if(sends_, is_own_part)->offset : take(next)});
    }
  }

  [[nodiscard]] std::size_t staged_bytes() const noexcept { return bytes_; }

  void stage_out(batch& work, const region& pinned) const {
    std::size_t done = 0;
    for (const staged_buffer& next : sends_) {
      if (next.offset >= done && next.memory.bytes != 0) {
        work.copy(next.call->on(), copy_kind::place_to_host, next.staged(pinned), next.memory);
        done = next.offset + next.memory.bytes;
      }
    }
  }

  void exchange(const process_set& processes, const region& pinned) const {
    if (calls_.front().is_agreed()) {
      processes.exchange(messages_of<const std::byte>(sends_, pinned),
                         messages_of<std::byte>(receives_, pinned), calls_.front().site().label);
      return;
    }
    exchange_messages(processes, with_headers(sends_, pinned), with_headers(receives_, pinned),
                      calls_.front().site().label);
    check_own_parts(calls_);
  }

  void stage_in(batch& work, const region& pinned) const {
    std::vector<region> terms;
    for (auto next = receives_.begin(); next != receives_.end(); ++next) {
      const rank_call& call = *next->call;
      if (!call.fold().make && !next->is_in_place()) {
        work.copy(call.on(), copy_kind::host_to_place, next->memory, next->staged(pinned));
      } else if (call.fold().make && next->memory.bytes != 0) {
        terms.push_back(next->staged(pinned));
        if (next + 1 == receives_.end() || (next + 1)->call != &call) {
          add_fold(work, call, std::exchange(terms, {}), {&next->memory, 1});
        }
      }
    }
  }

 private:
  template <class Byte>
  static std::vector<host_message<Byte>> messages_of(std::span<const staged_buffer> buffers,
                                                     const region& pinned) {
    std::vector<host_message<Byte>> messages;
    for (const staged_buffer& next : buffers) {
      messages.push_back({next.peer, on_host(next.staged(pinned))});
    }
    return messages;
  }

  static std::vector<message> with_headers(std::span<const staged_buffer> buffers,
                                           const region& pinned) {
    std::vector<message> messages;
    for (const staged_buffer& next : buffers) {
      if (!next.is_local()) {
        messages.emplace_back(next.described()).contents = on_host(next.staged(pinned));
      }
    }
    return messages;
  }

  /// A fold reads its terms where they lie, so they are aligned for any type.
  std::size_t take(const peer_buffer& buffer) {
    const std::size_t offset = round_up(bytes_, 256);
    bytes_ = checked_total(buffer.call->site().label, std::array{offset, buffer.memory.bytes});
    return offset;
  }

  std::span<const rank_call> calls_;
  std::vector<staged_buffer> sends_;
  std::vector<staged_buffer> receives_;
  std::size_t bytes_ = 0;
};

/// What the groups of calls of one rank share.
struct rank_staging {
  std::shared_ptr<const process_set> processes;
  host_buffer memory{};
  const group_state* memory_group = nullptr;

  /// A container need not be of the communicator's group.
  [[nodiscard]] region reserve(const rank_call& call, std::size_t bytes) {
    group_state& group = internals::group(call.on());
    if (std::exchange(memory_group, &group) != &group) {
      memory = {};
    }
    return memory.reserve(group.pooled(0, 0), bytes, call.site());
  }
};

class staged_calls final : public call_group {
 public:
  explicit staged_calls(std::shared_ptr<rank_staging> staging) noexcept
      : staging_(std::move(staging)) {}

  void add(rank_call call) override {
    check_eager(call);
    calls_.push_back(std::move(call));
  }

  void reserve() const override {
    if (!calls_.empty()) {
      static_cast<void>(staging_->reserve(calls_.front(), plan().staged_bytes()));
    }
  }

  void enqueue() const override {
    if (calls_.empty()) {
      return;
    }
    std::ranges::for_each(calls_, check_eager);
    const exchange_plan route = plan();
    const rank_call& first = calls_.front();
    const region pinned = staging_->reserve(first, route.staged_bytes());
    batch work(internals::group(first.on()), first.site());
    route.stage_out(work, pinned);
    work.run(blocking::yes);
    route.exchange(*staging_->processes, pinned);
    route.stage_in(work, pinned);
    work.run(blocking::yes);  // The next group's messages will land in the same memory.
  }

  [[nodiscard]] std::string callers() const override {
    return calls_.empty() ? "" : concat("rank ", calls_.front().rank());
  }

 private:
  [[nodiscard]] exchange_plan plan() const { return {calls_, staging_->processes->size()}; }

  std::shared_ptr<rank_staging> staging_;
  std::vector<rank_call> calls_;
};

class mpi_transport final : public transport {
 public:
  mpi_transport(const place_group& group, std::size_t place,
                std::shared_ptr<const process_set> processes)
      : transport(internals::state(group).shared_from_this(),
                  std::vector(processes->size(), place)),
        staging_(std::make_shared<rank_staging>(rank_staging{std::move(processes)})) {}

  [[nodiscard]] std::unique_ptr<call_group> begin_group() const override {
    return std::make_unique<staged_calls>(staging_);
  }
  [[nodiscard]] bool can_capture() const noexcept override { return false; }

 private:
  std::shared_ptr<rank_staging> staging_;
};

}  // namespace

std::shared_ptr<const transport> make_mpi_transport(const place_group& group, std::size_t place,
                                                    std::shared_ptr<const process_set> processes) {
  return std::make_shared<const mpi_transport>(group, place, std::move(processes));
}

}  // namespace sharded::detail
