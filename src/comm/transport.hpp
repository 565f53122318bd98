#pragma once

#include <sharded/detail/comm/verb_request.hpp>
#include <sharded/detail/runtime/batch.hpp>
#include <sharded/detail/runtime/segment.hpp>
#include <sharded/detail/runtime/task.hpp>

#include "comm/process_group.hpp"

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sharded::detail {

/// One rank's call of a verb, as the bytes that it has for each rank and expects from each.
class rank_call {
 public:
  /// Refuses a bad root or peer, a null buffer, a bad list, and buffers that overlap.
  rank_call(const verb_request& request, std::size_t rank, std::size_t ranks, const stream& on,
            std::source_location where);

  /// The library's own call, on memory that it orders. The ranks have agreed on the sizes before,
  /// so a transport need not check them. Each side is one part for all ranks, or a part for each.
  rank_call(const origin& from, const stream& on, std::size_t rank, verb_flow flow,
            std::size_t peer, std::vector<region> sent, std::vector<region> received) noexcept;

  [[nodiscard]] bool is_agreed() const noexcept { return is_agreed_; }
  [[nodiscard]] const origin& site() const noexcept { return from_; }
  [[nodiscard]] const stream& on() const noexcept { return on_; }
  [[nodiscard]] std::size_t rank() const noexcept { return rank_; }
  [[nodiscard]] std::size_t root() const noexcept { return root_; }
  [[nodiscard]] verb_flow flow() const noexcept { return flow_; }
  [[nodiscard]] const erased_fold& fold() const noexcept { return fold_; }
  [[nodiscard]] std::size_t element_bytes() const noexcept { return element_bytes_; }

  /// Empty where nothing passes.
  [[nodiscard]] region sent_to(std::size_t peer) const noexcept;
  [[nodiscard]] region received_from(std::size_t peer) const noexcept;

  /// Refuses unless `receiver` expects just what this call has for it.
  void check_delivery(const rank_call& receiver) const;
  /// Refuses unless `other` is its rank's part of the same collective.
  void check_agreement(const rank_call& other) const;

 private:
  [[nodiscard]] bool joins(std::size_t sender, std::size_t receiver) const noexcept;
  /// One part for all ranks, or a part for each.
  [[nodiscard]] std::vector<region> cut(const verb_buffer& buffer, std::string_view side,
                                        std::size_t ranks) const;
  void check_overlap() const;

  origin from_;
  stream on_;
  std::size_t rank_;
  std::size_t root_;
  verb_flow flow_;
  std::size_t element_bytes_;
  erased_fold fold_;
  std::vector<region> sent_;
  std::vector<region> received_;
  bool is_agreed_ = false;
};

/// Memory that a rank reads or writes. Work in place counts as the write alone.
struct rank_use {
  region memory{};
  access_mode mode = access_mode::read;
  std::size_t rank = 0;
  std::string_view verb{};
  std::size_t transfer = 0;  ///< Which collective or message of its guard.
};

/// Two uses that overlap.
struct clash {
  rank_use writer;
  rank_use other;
};

/// A write that overlaps another use, if there is one. Costs one sort of the uses.
[[nodiscard]] std::optional<clash> find_clash(std::vector<rank_use> uses);

/// Calls that have no order among themselves and pass together, as those of one guard do.
class call_group {
 public:
  call_group() = default;
  call_group(const call_group&) = delete;
  call_group& operator=(const call_group&) = delete;
  virtual ~call_group() = default;

  /// A call that is refused is not kept.
  virtual void add(rank_call call) = 0;
  /// Allocates what `enqueue` would, and sends nothing.
  virtual void reserve() const {}
  virtual void enqueue() const = 0;
  /// The ranks that have made a call, in words. Empty if none has.
  [[nodiscard]] virtual std::string callers() const = 0;
};

/// The way that bytes pass between ranks, in the order of each call's stream. The verbs of a
/// communicator, the halo of a product and the partial results of a reduction all take it.
class transport {
 public:
  transport(std::shared_ptr<group_state> group, std::vector<std::size_t> places) noexcept
      : group_(std::move(group)), places_(std::move(places)) {}
  transport(const transport&) = delete;
  transport& operator=(const transport&) = delete;
  virtual ~transport() = default;

  [[nodiscard]] virtual std::unique_ptr<call_group> begin_group() const = 0;
  /// Whether its calls only enqueue. Otherwise they block until their messages have passed.
  [[nodiscard]] virtual bool can_capture() const noexcept = 0;

  [[nodiscard]] const std::shared_ptr<group_state>& group() const noexcept { return group_; }
  /// Of each rank.
  [[nodiscard]] std::span<const std::size_t> places() const noexcept { return places_; }

 private:
  std::shared_ptr<group_state> group_;
  std::vector<std::size_t> places_;
};

// Turns matched calls into work. Each call's stream comes after everything that was on the streams
// of the calls it is matched with, and before whatever they enqueue next. Nothing waits on the host
// or allocates.

struct delivery {
  const rank_call* sender;
  const rank_call* receiver;
};

/// The fold of the terms into each target, as one kernel on the leader's stream. With more terms
/// than that takes, the leader's result carries the fold from pass to pass.
void add_fold(batch& work, const rank_call& leader, std::span<const region> terms,
              std::span<const region> targets);

/// Throws now what a later round would if only some of the calls' streams are capturing.
void check_same_capture(std::span<const rank_call* const> calls);

/// A copy for each delivery, on the receiver's stream.
void enqueue_deliveries(std::span<const delivery> deliveries);

/// The call of each rank, in rank order.
void enqueue_collective(std::span<const rank_call* const> calls);

}  // namespace sharded::detail
