#pragma once

#include <sharded/places/segment.hpp>
#include <sharded/seam/origin.hpp>

#include <cstddef>

namespace sharded::detail {

/// Other processes that hold the rest of a reduction's terms. While one exists, a reduction that
/// its thread makes is of the terms of them all, and blocks until theirs have arrived.
class reduction_peers {
 public:
  reduction_peers(const reduction_peers&) = delete;
  reduction_peers& operator=(const reduction_peers&) = delete;
  virtual ~reduction_peers();

  /// The newest on this thread, or null.
  [[nodiscard]] static reduction_peers* current() noexcept;

  /// The global index of this process's first term.
  [[nodiscard]] virtual std::size_t first_term() const noexcept = 0;
  [[nodiscard]] virtual std::size_t all_terms() const noexcept = 0;

  /// Where the tasks write this process's subtrees.
  [[nodiscard]] virtual region own_table(std::size_t bytes, const origin& from) = 0;
  /// Waits for those tasks, and returns the tables of all processes in order, in a place's memory.
  [[nodiscard]] virtual region join_tables(const region& own, const origin& from) = 0;

 protected:
  reduction_peers() noexcept;

 private:
  reduction_peers* outer_;
};

/// How many terms a reduction has, of which `own` are this process's.
[[nodiscard]] std::size_t count_terms(std::size_t own) noexcept;

}  // namespace sharded::detail
