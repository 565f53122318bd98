#pragma once

#include <sharded/comm/process_group.hpp>
#include <sharded/comm/rank_call.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace sharded::detail {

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

}  // namespace sharded::detail
