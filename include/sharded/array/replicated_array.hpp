#pragma once

#include <sharded/array/sharded_array.hpp>
#include <sharded/detail/array/raw_array.hpp>
#include <sharded/detail/core/internals.hpp>
#include <sharded/places/place_group.hpp>

#include <cstddef>
#include <memory>
#include <source_location>

namespace sharded::detail {

class copy_watch;

/// A `replicated_array` without its element type.
class raw_replica {
 public:
  raw_replica(const place_group& group, std::size_t size, element_type type,
              const array_options& options, const origin& from);
  raw_replica(raw_replica&& other) noexcept;
  raw_replica& operator=(raw_replica&& other) noexcept;
  ~raw_replica();

  /// Of one copy.
  [[nodiscard]] std::size_t size() const noexcept;
  /// Shard i is the copy of place i.
  [[nodiscard]] const raw_array& copies() const noexcept { return copies_; }

  void refresh(const raw_array& source, const origin& from);
  /// On the simulator, throws if the source was written or assigned over after the last refresh.
  void check_fresh(const origin& use) const;

 private:
  raw_array copies_;
  std::unique_ptr<copy_watch> watch_;
};

}  // namespace sharded::detail

namespace sharded {

/// A whole copy of an array in the memory of each place, for an operand that every place reads all
/// of. It is read-only: the array stays the one home of its elements, and only `refresh` changes
/// the copies. The simulator reports a call that reads them after the array has changed.
///
/// Stream ordering, destruction and use from several threads follow the rules of `sharded_array`.
template <array_value T>
class replicated_array {
  using site = std::source_location;

 public:
  using value_type = T;

  /// Allocates the copies and refreshes them from `source`. Does not block.
  replicated_array(located<place_group> group, const sharded_array<T>& source,
                   const array_options& options = {})
      : raw_(*group, source.size(), detail::element_type::of<T>(), options,
             {.label = "replicated_array", .where = group.where()}) {
    refresh(source, group.where());
  }

  /// The number of elements in one copy.
  [[nodiscard]] std::size_t size() const noexcept { return raw_.size(); }

  /// Copies `source`, which may be any array of this length and group, to every place. It only
  /// enqueues, and allocates nothing.
  void refresh(const sharded_array<T>& source, site where = site::current()) {
    raw_.refresh(detail::internals::raw(source), {.label = "refresh", .where = where});
  }

  /// One place's copy, for your own kernels. The pointer stays the same across refreshes.
  [[nodiscard]] array_shard<const T> on(std::size_t place) const {
    const detail::extent& copy = raw_.copies().at(place);
    return {.data = copy.memory.as<const T>(),
            .size = copy.size(),
            .global_offset = 0,
            .place = place,
            .stream = copy.home()};
  }

  /// Makes later calls on this replica wait for the work now on `source`. Does not block.
  void fork_from(const any_stream& source) const { detail::fork_from({&raw_.copies()}, source); }
  /// Makes later work on `target` wait for the earlier calls on this replica. Does not block.
  void join_into(const any_stream& target) const { detail::join_into({&raw_.copies()}, target); }
  /// Blocks until the earlier calls on this replica have finished.
  void sync() const { detail::sync({&raw_.copies()}); }

 private:
  friend struct detail::internals;
  [[nodiscard]] const detail::raw_replica& raw() const noexcept { return raw_; }
  detail::raw_replica raw_;
};

}  // namespace sharded
