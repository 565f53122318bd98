#pragma once

#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/runtime/batch.hpp>

#include <algorithm>
#include <cstddef>
#include <exception>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace sharded::detail {

/// Orders work on some streams that uses the buffers of others.
class fence {
 public:
  void add(const stream& worker, const stream& owner) {
    if (worker != owner) {
      const std::size_t first = index_of(worker);
      links_.emplace(first, index_of(owner));
    }
  }

  /// The owners wait even if the work fails midway, since they may free what it has begun to use.
  void run(batch& work) const {
    std::vector<link> links(links_.begin(), links_.end());
    add_waits(links);
    const std::exception_ptr failure = quietly([&] { work.run(blocking::no); });
    for (auto& [waiter, earlier] : links) {
      std::swap(waiter, earlier);
    }
    add_waits(links);
    if (failure) {
      std::rethrow_exception(failure);
    }
  }

 private:
  using link = std::pair<std::size_t, std::size_t>;

  std::size_t index_of(const stream& member) {
    const auto index =
        static_cast<std::size_t>(std::ranges::find(streams_, member) - streams_.begin());
    if (index == streams_.size()) {
      streams_.push_back(member);
    }
    return index;
  }

  /// Every record comes before any wait, so that no stream inherits the waits of another.
  void add_waits(std::span<const link> links) const {
    std::vector<std::optional<event>> ends(streams_.size());
    for (const auto& [waiter, earlier] : links) {
      if (!ends[earlier]) {
        ends[earlier] = streams_[earlier].record();
      }
    }
    for (const auto& [waiter, earlier] : links) {
      streams_[waiter].wait(*ends[earlier]);
    }
  }

  std::vector<stream> streams_;
  std::set<link> links_;
};

}  // namespace sharded::detail
