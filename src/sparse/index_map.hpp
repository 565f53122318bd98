#pragma once

#include <sharded/detail/kernels/sorted_runs.hpp>

#include "sparse/building.hpp"
#include "sparse/halo.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace sharded::detail {

/// An `index_map` as a kernel sees it.
struct index_view {
  std::int64_t first;  ///< The global index of the first that the process owns.
  std::size_t below;   ///< The ghosts before that one.
  std::size_t own;
  std::size_t ghost_count;
  const std::int64_t* ghosts;

  [[nodiscard]] SHARDED_FN bool owns(std::size_t local) const { return local - below < own; }

  [[nodiscard]] SHARDED_FN std::int64_t global(std::size_t local) const {
    return owns(local) ? first + static_cast<std::int64_t>(local - below)
                       : ghosts[local < below ? local : local - own];
  }
  /// The map has that index.
  [[nodiscard]] SHARDED_FN std::size_t local(std::int64_t global) const {
    if (const auto offset = static_cast<std::size_t>(global - first); offset < own) {
      return below + offset;
    }
    const std::size_t k = first_failing(std::size_t{0}, ghost_count,
                                        [&](std::size_t at) { return ghosts[at] < global; });
    return k < below ? k : k + own;
  }
};

/// The rows or columns that one process works with: those that it owns, and *ghosts*, which others
/// own. It numbers them from zero in the order of their global indices. A kernel that only compares
/// indices therefore does the same with local ones, and needs to know nothing of processes.
///
/// With one process, the map changes nothing and its collective calls do nothing. With several they
/// belong inside `collectively`. Copies are cheap.
class index_map {
 public:
  /// For one process.
  explicit index_map(std::size_t size) noexcept : own_{0, size} {}
  /// With no ghosts.
  explicit index_map(const distribution& owners);
  /// The ghosts are the `used` indices that others own, in whole blocks. Refuses more than
  /// `max_sparse_index` indices in all.
  index_map(const setup_call& call, const distribution& owners, std::vector<std::int64_t> used,
            std::size_t block = 1);

  /// Null for one process.
  [[nodiscard]] const distribution* owners() const noexcept;
  [[nodiscard]] std::span<const std::int64_t> ghosts() const noexcept;
  [[nodiscard]] std::size_t size() const noexcept { return own_.size() + ghosts().size(); }
  /// The local indices that are no ghosts.
  [[nodiscard]] index_range own() const noexcept { return own_; }
  /// The indices of all processes.
  [[nodiscard]] std::size_t total() const noexcept;

  [[nodiscard]] index_view on_host() const noexcept;
  /// Tells the step that it reads the ghosts.
  [[nodiscard]] index_view on_places(step& task) const;

  [[nodiscard]] std::vector<std::int32_t> local_indices(std::span<const std::int64_t> global) const;
  [[nodiscard]] std::vector<std::int64_t> global_indices(std::span<const std::int32_t> local) const;

  /// With one index for each whole block of that many, and the converse.
  [[nodiscard]] index_map in_blocks(const setup_call& call, std::size_t block) const;
  [[nodiscard]] index_map widened(const setup_call& call, std::size_t width) const;
  /// Where its indices lie in another distribution of as many.
  [[nodiscard]] index_sources sources_in(const distribution& source) const;

  /// The process's own elements of an array with one for each local index, as its part of an array
  /// that is spread over processes.
  template <class T>
  [[nodiscard]] sharded_array<T> spread(const sharded_array<T>& array) const {
    return as_array<T>(spread(internals::raw(array)));
  }

  // The rest are collective.

  /// Fills `to`, which has `width` elements for each index of this map, with what their owners have
  /// in `array`, which has as many for each index of `source`. Both are in one range of addresses.
  /// They may be the same array, whose ghosts are then brought up to date.
  void gather(const setup_call& call, const index_map& source, const raw_array& array,
              const raw_array& to, std::size_t width) const;

  /// The value of each process.
  template <class T>
  [[nodiscard]] std::vector<T> all_gather(const setup_call& call, const T& own) const {
    agree(owners());
    return owners() != nullptr ? owners()->processes().all_gather(own, call.from.label)
                               : std::vector{own};
  }
  [[nodiscard]] std::size_t sum(const setup_call& call, std::size_t own) const;

  friend bool operator==(const index_map& a, const index_map& b) noexcept;

 private:
  struct shared;
  [[nodiscard]] raw_array spread(const raw_array& array) const;

  index_range own_;
  std::shared_ptr<shared> shared_;  ///< Null for one process.
};

}  // namespace sharded::detail
