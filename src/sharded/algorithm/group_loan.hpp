#pragma once

#include <sharded/places/group_state.hpp>
#include <sharded/places/place_group.hpp>

#include <concepts>
#include <list>

namespace sharded::detail {

/// An item that the group keeps between calls, and that is one call's own for as long as it waits.
/// A `scratch` would hold the group's lock through that wait.
template <std::default_initializable Item>
class group_loan {
 public:
  explicit group_loan(const place_group& group)
      : group_(&group_access::state(group)), idle_(&group.lib_state<store>(0).idle) {
    const auto lock = group_->lock();
    if (idle_->empty()) {
      idle_->emplace_back();
    }
    held_.splice(held_.begin(), *idle_, idle_->begin());
  }
  group_loan(const group_loan&) = delete;
  group_loan& operator=(const group_loan&) = delete;
  ~group_loan() {
    const auto lock = group_->lock();
    idle_->splice(idle_->begin(), held_);
  }

  [[nodiscard]] Item& operator*() noexcept { return held_.front(); }
  [[nodiscard]] Item* operator->() noexcept { return &held_.front(); }

 private:
  struct store {
    std::list<Item> idle;
  };

  group_state* group_;
  std::list<Item>* idle_;
  std::list<Item> held_;
};

}  // namespace sharded::detail
