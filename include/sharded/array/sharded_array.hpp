#pragma once

#include <sharded/array/layout.hpp>
#include <sharded/detail/array/raw_array.hpp>
#include <sharded/detail/core/internals.hpp>
#include <sharded/places/accesses.hpp>
#include <sharded/places/call.hpp>

#include <cstddef>
#include <source_location>
#include <span>
#include <utility>
#include <vector>

namespace sharded {

template <array_value T>
class pinned_array;

/// An array split into consecutive pieces, called shards. Each shard lies in the memory of one
/// place of a group, and has a stream there.
///
/// Calls on arrays take effect in program order, whichever streams they use. Raw pointers and your
/// own streams are ordered with `fork_from` and `join_into`. An array may be destroyed with work in
/// flight, and after its group. It is used by one thread at a time.
///
/// An array that a `distributed_vector` or a distributed matrix made is spread over processes.
/// Elementwise calls, reductions, products and solvers then work on the whole of it. Its shards and
/// its layout are those of this process, and other calls refuse it and take its `local()`.
template <array_value T>
class sharded_array {
  using site = std::source_location;

 public:
  using value_type = T;

  /// Has no group and no shards, like an array that was moved from. Calls on its data are refused.
  sharded_array() = default;
  sharded_array(sharded_array&&) noexcept = default;
  /// Graphs that recorded the old array become stale. Its slices stay valid.
  sharded_array& operator=(sharded_array&& other) noexcept {
    raw_.assign(std::move(other.raw_));
    return *this;
  }
  ~sharded_array() = default;

  /// Allocates an uninitialized array, with one allocation per shard. Does not block.
  [[nodiscard]] static sharded_array allocate(located<place_group> group,
                                              const shard_layout& layout,
                                              const array_options& options = {}) {
    return make(group, layout, options, backing::separate, "allocate");
  }

  /// Allocates an uninitialized array in one range of addresses, for `contiguous_data`. Places get
  /// whole granules (2 MiB on a GPU), so elements near a shard's border may lie in its neighbour's
  /// place.
  [[nodiscard]] static sharded_array allocate_contiguous(located<place_group> group,
                                                         const shard_layout& layout,
                                                         const array_options& options = {}) {
    return make(group, layout, options, backing::contiguous, "allocate_contiguous");
  }

  /// Allocates an uninitialized array with the sizes, streams, backing and processes of `model`.
  template <array_value U>
  [[nodiscard]] static sharded_array allocate_like(const sharded_array<U>& model,
                                                   site where = site::current()) {
    return sharded_array(
        model.raw_.allocate_like(type, {.label = "allocate_like", .where = where}));
  }

  /// Borrows memory that the places can reach. It counts as written by the work now on each shard's
  /// stream. It must outlive the array, its slices and the work on them.
  [[nodiscard]] static sharded_array adopt(located<place_group> group,
                                           const std::vector<borrowed_shard<T>>& shards,
                                           const array_options& options = {}) {
    std::vector<shard_spec> specs;
    std::vector<void*> memory;
    for (const borrowed_shard<T>& shard : shards) {
      specs.push_back({.size = shard.size, .place = shard.place, .stream = shard.stream});
      memory.push_back(shard.data);
    }
    return sharded_array(detail::raw_array::adopt(
        detail::place_shards(shard_layout(specs), *group, options, "adopt"), memory, type,
        {.label = "adopt", .where = group.where()}));
  }

  /// The number of elements, over all processes.
  [[nodiscard]] std::size_t size() const noexcept { return raw_.global_size(); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  /// The number of shards in this process.
  [[nodiscard]] std::size_t shard_count() const noexcept { return raw_.extents().size(); }
  /// A view of one shard, for your own kernels.
  [[nodiscard]] array_shard<T> shard(std::size_t index) { return view<T>(index); }
  [[nodiscard]] array_shard<const T> shard(std::size_t index) const { return view<const T>(index); }

  /// The sizes, places and streams of the shards, in the form that `allocate` takes.
  [[nodiscard]] std::vector<shard_spec> layout() const { return detail::specs_of(raw_.layout()); }

  /// Whether the shards lie in one range of addresses.
  [[nodiscard]] bool is_contiguous() const noexcept { return raw_.kind() == backing::contiguous; }
  /// Element i is at `contiguous_data()[i]`. Refuses an array that is not contiguous.
  [[nodiscard]] T* contiguous_data() { return first<T>(); }
  [[nodiscard]] const T* contiguous_data() const { return first<const T>(); }

  /// The elements `[begin, end)`, sharing this array's memory and keeping it alive. It has as many
  /// shards, some of which may be empty. Like a span, a slice can be written even if it was taken
  /// from a const array. It is refused once a call has given the array other memory or another
  /// size.
  [[nodiscard]] sharded_array slice(std::size_t begin, std::size_t end) const {
    return sharded_array(raw_.slice(begin, end));
  }

  /// The elements that this process holds, as a slice.
  [[nodiscard]] sharded_array local() const {
    return sharded_array(raw_.local().slice(0, raw_.size()));
  }
  /// The index of the first element that this process holds.
  [[nodiscard]] std::size_t global_offset() const noexcept { return raw_.global_offset(); }

  /// Copies `host`, which has exactly `size()` elements, into the array. With `blocking::no`, do
  /// not touch `host` until a `sync`.
  void copy_from_host(std::span<const T> host, blocking mode = blocking::yes,
                      site where = site::current()) {
    detail::copy_from_host(raw_, std::as_bytes(host), mode,
                           {.label = "copy_from_host", .where = where});
  }
  /// Copies the array into `host`, which has exactly `size()` elements. With `blocking::no`, do not
  /// touch `host` until a `sync`.
  void copy_to_host(std::span<T> host, blocking mode = blocking::yes,
                    site where = site::current()) const {
    detail::copy_to_host(raw_, std::as_writable_bytes(host), mode,
                         {.label = "copy_to_host", .where = where});
  }
  /// Copies from pinned memory, which lets the copy overlap with other work.
  template <std::same_as<pinned_array<T>> Pinned>
  void copy_from_host(const Pinned& host, blocking mode = blocking::yes,
                      site where = site::current()) {
    copy_from_host(std::span(host.data(), host.size()), mode, where);
  }
  /// Copies to pinned memory, which lets the copy overlap with other work.
  template <class Pinned>
    requires std::same_as<std::remove_reference_t<Pinned>, pinned_array<T>>
  // NOLINTNEXTLINE(*-std-forward)
  void copy_to_host(Pinned&& host, blocking mode = blocking::yes,
                    site where = site::current()) const {
    copy_to_host(std::span(host.data(), host.size()), mode, where);
  }
  /// Returns a host copy of the elements. Blocks.
  [[nodiscard]] std::vector<T> to_host(site where = site::current()) const
    requires std::default_initializable<T> && (!std::same_as<T, bool>)
  {
    std::vector<T> host(raw_.size());
    copy_to_host(host, blocking::yes, where);
    return host;
  }

  /// Fills the array from the host memory of the process `root`, where `whole` has all `size()`
  /// elements. The other ranks' `whole` is ignored. Collective, and blocks.
  void scatter_from_host(std::span<const T> whole, int root = 0, site where = site::current()) {
    detail::scatter_from_host(raw_, std::as_bytes(whole), root,
                              {.label = "scatter_from_host", .where = where});
  }
  /// Returns all the elements on the process `root`, and none elsewhere. Collective, and blocks.
  [[nodiscard]] std::vector<T> gather_to_host(int root = 0, site where = site::current()) const
    requires std::default_initializable<T> && (!std::same_as<T, bool>)
  {
    std::vector<T> whole;
    const auto allocate_whole = [&] {
      whole.resize(size());
      return std::as_writable_bytes(std::span(whole));
    };
    detail::gather_to_host(raw_, allocate_whole, root, {.label = "gather_to_host", .where = where});
    return whole;
  }

  /// Moves the elements into a new layout of the same total, with the same backing. Does not block.
  /// Raw pointers become invalid, and earlier slices are refused. A failure changes
  /// nothing. The streams are chosen anew, as by `allocate`.
  void repartition(located<place_group> group, const shard_layout& layout,
                   const array_options& options = {}) {
    detail::repartition(raw_, *group, layout, options,
                        {.label = "repartition", .where = group.where()});
  }

  /// Later calls on this array, and later work on its shards' streams, run after what is now on
  /// `source`. Does not block.
  void fork_from(const any_stream& source) const { detail::fork_from({&raw_}, source); }
  /// Later work on `target` runs after the earlier calls on this array, and after what is now on
  /// its shards' streams. Does not block.
  void join_into(const any_stream& target) const { detail::join_into({&raw_}, target); }
  /// Blocks until the earlier calls on this array, and the work now on its shards' streams, have
  /// finished.
  void sync() const { detail::sync({&raw_}); }

 private:
  template <array_value U>
  friend class sharded_array;
  friend struct detail::internals;
  [[nodiscard]] const detail::raw_array& raw() const noexcept { return raw_; }
  [[nodiscard]] detail::raw_array& raw() noexcept { return raw_; }

  static constexpr detail::element_type type = detail::element_type::of<T>();

  explicit sharded_array(detail::raw_array raw) noexcept : raw_(std::move(raw)) {}

  static sharded_array make(located<place_group> group, const shard_layout& layout,
                            const array_options& options, backing kind, std::string_view call) {
    return sharded_array(
        detail::raw_array::allocate(detail::place_shards(layout, *group, options, call), type, kind,
                                    {.label = call, .where = group.where()}));
  }

  template <class Element>
  [[nodiscard]] array_shard<Element> view(std::size_t index) const {
    raw_.check_current("shard");
    const detail::extent& shard = raw_.at(index);
    return {.data = shard.memory.as<Element>(),
            .size = shard.size(),
            .global_offset = global_offset() + shard.begin,
            .place = shard.home().place(),
            .stream = shard.home()};
  }

  template <class Element>
  [[nodiscard]] Element* first() const {
    return reinterpret_cast<Element*>(raw_.contiguous_data("contiguous_data"));
  }

  detail::raw_array raw_;
};

namespace detail {

template <array_value T>
inline constexpr bool is_container<sharded_array<T>> = true;

template <array_value T>
[[nodiscard]] sharded_array<T> as_array(raw_array raw) noexcept {
  return internals::make<sharded_array<T>>(std::move(raw));
}

}  // namespace detail

/// An array that a call may write: a non-const `sharded_array`, or a temporary such as a slice.
template <class Array>
concept writable_array =
    !std::is_const_v<std::remove_reference_t<Array>> &&
    std::derived_from<std::remove_reference_t<Array>,
                      sharded_array<typename std::remove_cvref_t<Array>::value_type>>;

/// The element type of an array, or of a reference to one.
template <class Array>
using element_t = typename std::remove_cvref_t<Array>::value_type;

/// Copies between two arrays of one group and equal length, in any two layouts. Refuses arrays that
/// overlap, unless they are exactly the same elements.
template <writable_array To>
void copy_between(const sharded_array<element_t<To>>& from, To&& to,  // NOLINT(*-std-forward)
                  blocking mode = blocking::yes,
                  std::source_location where = std::source_location::current()) {
  detail::copy_between(detail::internals::raw(from), detail::internals::raw(to), mode,
                       {.label = "copy_between", .where = where});
}

}  // namespace sharded
