// The transport over MPI, which stages every message in pinned memory, and its communicator.

#include <sharded/detail/core/checks.hpp>
#include <sharded/mpi/communicator.hpp>

#include "array/buffer.hpp"
#include "comm/distribution.hpp"
#include "comm/transport.hpp"
#include "mpi/messages.hpp"
#include "mpi/process_set.hpp"
#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"
#include "runtime/sequencer.hpp"

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <numeric>
#include <utility>

namespace sharded {
namespace detail {
namespace {

bool is_message(const rank_call& call) noexcept {
  return call.flow() == verb_flow::to_peer || call.flow() == verb_flow::from_peer;
}

/// The same in every process, unlike the address of a `type_info`.
std::uint64_t hash_of(const erased_fold& fold) noexcept {
  return fold.identity == nullptr ? 0 : std::hash<std::string_view>()(fold.identity->name());
}

void check_eager(const rank_call& call) {
  group_state& group = internals::group(call.on());
  const eager_scope scope(group, call.site().label, blocking_transport_remedy);
  const sequencer order(group, call.site().label,
                        {.used = {internals::state(call.on())}, .can_capture = capturable::no});
}

/// What passes between a call and one rank, and where it lies in the pinned memory.
struct peer_buffer {
  const rank_call* call;
  std::size_t peer;
  region memory;
  std::size_t offset;

  /// A collective's own part needs no MPI.
  [[nodiscard]] bool is_local() const noexcept {
    return peer == call->rank() && !is_message(*call);
  }
  [[nodiscard]] region staged(const region& pinned) const noexcept {
    return pinned.part(offset, memory.bytes);
  }
};

/// All that the calls of a guard send and receive.
class exchange_plan {
 public:
  exchange_plan(std::span<const rank_call> calls, std::size_t ranks) : calls_(calls) {
    for (const rank_call& call : calls) {
      if (call.flow() == verb_flow::to_peer) {
        add_send(call, call.root());
      } else if (call.flow() == verb_flow::from_peer) {
        add_receive(call, call.root());
      } else {
        add_collective(call, ranks);
      }
    }
  }

  [[nodiscard]] std::size_t staged_bytes() const noexcept { return bytes_; }

  /// Refuses what `places_communicator` would, and one process can see.
  void check() const {
    const auto to_itself = [](const peer_buffer& next) { return next.peer == next.call->rank(); };
    if (std::ranges::count_if(sends_, to_itself) != std::ranges::count_if(receives_, to_itself)) {
      refuse("send", "rank ", calls_.front().rank(),
             " has a message to or from itself with no match; pair them in one group guard");
    }
    std::vector<rank_use> uses;
    const auto use = [&uses](const peer_buffer& next, access_mode mode) {
      uses.push_back({next.memory, mode, next.call->rank(), next.call->site().label});
    };
    for (const peer_buffer& next : sends_) {
      if (!next.call->fold().make || next.memory.data != next.call->received_from(0).data) {
        use(next, access_mode::read);
      }
    }
    for (const peer_buffer& next : receives_) {
      if (next.call->fold().make ? next.peer == 0 : !is_in_place(next)) {
        use(next, access_mode::write);
      }
    }
    if (const std::optional<clash> found = find_clash(std::move(uses))) {
      refuse(found->writer.verb, "what rank ", found->writer.rank,
             " receives overlaps a buffer of another call, its ", found->other.verb,
             "; the calls in a guard have no order, so make these in separate guards");
    }
  }

  void stage_out(batch& work, const region& pinned) const {
    std::size_t done = 0;
    for (const peer_buffer& next : sends_) {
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
    for (const rank_call& call : calls_) {
      if (!is_message(call)) {
        call.check_delivery(call);  // Only now, so that no other rank waits for this one.
      }
    }
  }

  void stage_in(batch& work, const region& pinned) const {
    std::vector<region> terms;
    for (auto next = receives_.begin(); next != receives_.end(); ++next) {
      const rank_call& call = *next->call;
      if (!call.fold().make && !is_in_place(*next)) {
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
  static bool is_in_place(const peer_buffer& received) noexcept {
    return received.is_local() &&
           received.memory.data == received.call->sent_to(received.peer).data;
  }

  template <class Byte>
  static std::vector<host_message<Byte>> messages_of(std::span<const peer_buffer> buffers,
                                                     const region& pinned) {
    std::vector<host_message<Byte>> messages;
    for (const peer_buffer& next : buffers) {
      messages.push_back({next.peer, on_host(next.staged(pinned))});
    }
    return messages;
  }

  static std::vector<message> with_headers(std::span<const peer_buffer> buffers,
                                           const region& pinned) {
    std::vector<message> messages;
    for (const peer_buffer& next : buffers) {
      if (!next.is_local()) {
        const bool is_direct = is_message(*next.call);
        message_header header{.root = is_direct ? 0 : next.call->root(),
                              .fold = hash_of(next.call->fold()),
                              .bytes = next.memory.bytes};
        (is_direct ? "recv" : next.call->site().label)
            .copy(header.verb.data(), header.verb.size() - 1);
        messages.push_back({next.peer, is_direct ? channel::point_to_point : channel::collective,
                            header, on_host(next.staged(pinned))});
      }
    }
    return messages;
  }

  /// Ranks that the verb does not join get an empty message, by which they learn if they disagree.
  void add_collective(const rank_call& call, std::size_t ranks) {
    for (std::size_t peer = 0; peer < ranks; ++peer) {
      add_send(call, peer);
    }
    const std::size_t own_offset = sends_[sends_.size() - ranks + call.rank()].offset;
    for (std::size_t peer = 0; peer < ranks; ++peer) {
      if (peer == call.rank()) {
        receives_.push_back({&call, peer, call.received_from(peer), own_offset});
      } else {
        add_receive(call, peer);
      }
    }
  }

  void add_receive(const rank_call& call, std::size_t peer) {
    const region memory = call.received_from(peer);
    receives_.push_back({&call, peer, memory, take(call, memory.bytes)});
  }

  /// What goes to every rank is staged once.
  void add_send(const rank_call& call, std::size_t peer) {
    const region memory = call.sent_to(peer);
    const bool repeats = !sends_.empty() && sends_.back().call == &call &&
                         sends_.back().memory.data == memory.data &&
                         sends_.back().memory.bytes == memory.bytes;
    const std::size_t offset = repeats ? sends_.back().offset : take(call, memory.bytes);
    sends_.push_back({&call, peer, memory, offset});
  }

  /// A fold reads its terms where they lie, so they are aligned for any type.
  std::size_t take(const rank_call& call, std::size_t bytes) {
    const std::size_t offset = round_up(bytes_, 256);
    bytes_ = checked_total(call.site().label, std::array{offset, bytes});
    return offset;
  }

  std::span<const rank_call> calls_;
  std::vector<peer_buffer> sends_;
  std::vector<peer_buffer> receives_;
  std::size_t bytes_ = 0;
};

/// An agreed all-gather in place, whose parts follow one another. It is one collective of MPI's and
/// two copies, however many ranks there are.
class table_gather {
 public:
  table_gather(const rank_call& call, std::size_t ranks)
      : call_(&call), table_(call.received_from(0)) {
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      sizes_.push_back(call.received_from(rank).bytes);
    }
    table_.bytes = std::reduce(sizes_.begin(), sizes_.end());
  }

  [[nodiscard]] std::size_t staged_bytes() const noexcept { return table_.bytes + own().bytes; }

  void stage_out(batch& work, const region& pinned) const {
    work.copy(call_->on(), copy_kind::place_to_host, pinned.part(table_.bytes, own().bytes), own());
  }
  void exchange(const process_set& processes, const region& pinned) const {
    processes.all_gather_bytes(on_host(pinned.part(table_.bytes, own().bytes)), sizes_,
                               on_host(pinned.part(0, table_.bytes)), call_->site().label);
  }
  void stage_in(batch& work, const region& pinned) const {
    work.copy(call_->on(), copy_kind::host_to_place, table_, pinned.part(0, table_.bytes));
  }

 private:
  [[nodiscard]] region own() const noexcept { return call_->received_from(call_->rank()); }

  const rank_call* call_;
  region table_;
  std::vector<std::size_t> sizes_;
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
    with_route([&](const auto& route) {
      static_cast<void>(staging_->reserve(calls_.front(), route.staged_bytes()));
    });
  }

  void enqueue() const override {
    std::ranges::for_each(calls_, check_eager);
    with_route([&](const auto& route) {
      const rank_call& first = calls_.front();
      const region pinned = staging_->reserve(first, route.staged_bytes());
      batch work(internals::group(first.on()), first.site());
      route.stage_out(work, pinned);
      work.run(blocking::yes);
      route.exchange(*staging_->processes, pinned);
      route.stage_in(work, pinned);
      work.run(blocking::yes);  // The next group's messages will land in the same memory.
    });
  }

  [[nodiscard]] std::string callers() const override {
    return calls_.empty() ? "" : concat("rank ", calls_.front().rank());
  }

 private:
  template <std::invocable<const exchange_plan&> Use>
  void with_route(const Use& use) const {
    if (calls_.empty()) {
      return;
    }
    const std::size_t ranks = staging_->processes->size();
    if (calls_.front().is_agreed() && !is_message(calls_.front())) {
      use(table_gather(calls_.front(), ranks));
      return;
    }
    const exchange_plan plan(calls_, ranks);
    plan.check();
    use(plan);
  }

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
  processes->together([&] { internals::state(group).check_place("mpi_communicator", place); });
  return std::make_shared<const mpi_transport>(group, place, std::move(processes));
}

}  // namespace detail

static_assert(communicator<mpi_communicator> && has_all_reduce<mpi_communicator>);

mpi_communicator::mpi_communicator(const place_group& group, MPI_Comm processes, std::size_t place)
    : mpi_communicator([&] {
        const auto own = std::make_shared<const detail::process_set>(processes, "mpi_communicator");
        return detail::process_link{own, detail::make_mpi_transport(group, place, own)};
      }()) {}

mpi_communicator::mpi_communicator(detail::process_link link)
    : places_communicator(
          detail::internals::make<places_communicator>(link.streams, link.processes->rank())),
      link_(std::move(link)) {}

MPI_Comm mpi_communicator::native_handle() const noexcept {
  return detail::processes_of(link_).handle();
}

}  // namespace sharded
