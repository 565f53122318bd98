#pragma once

#include <sharded/comm/concepts.hpp>
#include <sharded/detail/comm/verb_request.hpp>
#include <sharded/detail/core/internals.hpp>
#include <sharded/places/place.hpp>
#include <sharded/places/place_group.hpp>
#include <sharded/places/stream.hpp>

#include <concepts>
#include <cstddef>
#include <memory>
#include <numeric>
#include <source_location>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

// CUDA's own names for what a CUcontext points to, and for where memory lies. Declaring them needs
// no CUDA header.
struct CUctx_st;         // NOLINT(readability-identifier-naming)
struct cudaMemLocation;  // NOLINT(readability-identifier-naming)

namespace sharded {

class basic_places_communicator;

namespace detail {
class call_group;
class group_state;

/// A type like `cuda::device_ref`, which names a device by its ordinal.
template <class Ref>
concept device_reference = requires(const Ref& ref) {
  { ref.get() } -> std::same_as<int>;
} && std::is_trivially_copyable_v<Ref> && std::is_convertible_v<int, Ref>;
}  // namespace detail

/// Collects the calls of all ranks, from one thread, and enqueues them when it ends. Guards are
/// independent: a call is matched only with others that were given the same guard.
class [[nodiscard]] communicator_guard {
 public:
  communicator_guard(const communicator_guard&) = delete;
  communicator_guard& operator=(const communicator_guard&) = delete;
  /// Closes the guard, and leaves any error for `place_group::check`. If an exception is the cause
  /// it drops the calls instead, and `check` names their ranks, unless the exception came from one
  /// of those calls.
  ~communicator_guard();

  /// Enqueues the calls. Over places it does not block, and can be captured. If a call lacks its
  /// match, or writes what another uses, it throws with none enqueued. Either way the guard takes
  /// no more calls.
  void close();

 private:
  friend class basic_places_communicator;
  explicit communicator_guard(std::shared_ptr<const detail::transport> ranks);

  void post(const detail::transport& ranks, std::size_t rank, const detail::verb_request& request,
            const any_stream& on, std::source_location where);

  std::shared_ptr<const detail::transport> ranks_;
  std::unique_ptr<detail::call_group> calls_;  ///< Null once closed.
  int exceptions_;
  bool last_call_threw_ = false;
};

/// The same type as `CUcontext`.
using native_context = CUctx_st*;

/// The number of a device. It converts to `int`, to `cuda::device_ref` and, as that does, to
/// `cuda::memory_location`.
class device_ordinal {
 public:
  explicit device_ordinal(int value) noexcept : value_(value) {}

  // NOLINTBEGIN(*-explicit-*)
  operator int() const noexcept { return value_; }
  template <detail::device_reference Ref>
  operator Ref() const {
    return Ref(value_);
  }
  template <std::same_as<cudaMemLocation> Location>
  operator Location() const noexcept {
    Location location{};
    location.type = decltype(location.type)::cudaMemLocationTypeDevice;
    location.id = value_;
    return location;
  }
  // NOLINTEND(*-explicit-*)

 private:
  int value_;
};

/// Where a rank runs: a context, and the device that it is part of.
class place_device {
 public:
  /// The context that a `place_scope` makes current. Null on the simulator.
  [[nodiscard]] native_context context() const;
  [[nodiscard]] device_ordinal underlying_device() const noexcept;

 private:
  friend class basic_places_communicator;
  friend struct detail::internals;
  [[nodiscard]] const detail::group_state* group() const noexcept { return group_.get(); }
  place_device(std::shared_ptr<detail::group_state> group, std::size_t place) noexcept
      : group_(std::move(group)), place_(place) {}

  std::shared_ptr<detail::group_state> group_;
  std::size_t place_;
};

/// A place as a rank, with every communication call but `all_reduce`. Get them from
/// `make_communicators`. Copies are the same rank, and keep alive what they need of the group.
///
/// Calls run in the order of their streams, never block, and can be captured. A stream is any of
/// the group's, or a CUDA stream that outlives the guard. A rank's own part may be exactly the same
/// elements in `send` and `recv`; any other overlap is refused. A refused call is not kept.
class basic_places_communicator {
 protected:
  using site = std::source_location;
  using rank_counts = detail::rank_counts;

 public:
  using native_handle_type = const place*;
  using group_guard_type = communicator_guard;

  // There is no empty communicator, so moving one copies it.
  basic_places_communicator(const basic_places_communicator&) = default;
  basic_places_communicator& operator=(const basic_places_communicator&) = default;
  ~basic_places_communicator() = default;

  [[nodiscard]] int rank() const noexcept { return static_cast<int>(rank_); }
  [[nodiscard]] int size() const noexcept;
  /// The index of its place in the group.
  [[nodiscard]] std::size_t place_index() const noexcept;
  /// Its place. Never null, and valid as long as the communicator.
  [[nodiscard]] native_handle_type native_handle() const noexcept;
  [[nodiscard]] place_device logical_device() const noexcept;
  /// A guard for the calls of any rank of this set.
  [[nodiscard]] group_guard_type group_guard() const { return group_guard_type(ranks_); }

  /// Goes with the peer's oldest `recv` from this rank that has no match yet.
  template <detail::verb_element T>
  void send(group_guard_type& guard, const T* buffer, std::size_t count, int peer,
            const any_stream& on, site where = site::current()) const {
    post(guard, {"send", bytes<T>, whole(buffer, count), {}, flow::to_peer, peer}, on, where);
  }
  template <detail::verb_element T>
    requires(!std::is_const_v<T>)
  void recv(group_guard_type& guard, T* buffer, std::size_t count, int peer, const any_stream& on,
            site where = site::current()) const {
    post(guard, {"recv", bytes<T>, {}, whole(buffer, count), flow::from_peer, peer}, on, where);
  }

  /// The root gets `(send of rank 0 op send of rank 1) op …`. The others' `recv` is ignored.
  /// Precompiled for `std::plus` on numbers.
  template <class T, detail::fold_operator<T> Op, class = detail::compiler_mode>
  void reduce(group_guard_type& guard, const T* send, std::type_identity_t<T>* recv,
              std::size_t count, const Op& op, int root, const any_stream& on,
              site where = site::current()) const {
    post(guard,
         {"reduce", bytes<T>, whole(send, count), whole(recv, count), flow::to_root, root,
          detail::make_fold<T>(op)},
         on, where);
  }

  /// Every rank gets the root's `send`. The others' is ignored.
  template <detail::verb_element T>
    requires(!std::is_const_v<T>)
  void broadcast(group_guard_type& guard, const std::type_identity_t<T>* send, T* recv,
                 std::size_t count, int root, const any_stream& on,
                 site where = site::current()) const {
    post(guard,
         {"broadcast", bytes<T>, whole(send, count), whole(recv, count), flow::from_root, root}, on,
         where);
  }

  /// Every rank gets the `count` elements of each, in rank order.
  template <detail::verb_element T>
  void all_gather(group_guard_type& guard, const T* send, T* recv, std::size_t count,
                  const any_stream& on, site where = site::current()) const {
    post(guard, {"all_gather", bytes<T>, whole(send, count), blocks(recv, count)}, on, where);
  }
  /// The same for the root alone. The others' `recv` is ignored.
  template <detail::verb_element T>
  void gather(group_guard_type& guard, const T* send, std::type_identity_t<T>* recv,
              std::size_t count, int root, const any_stream& on,
              site where = site::current()) const {
    post(guard, {"gather", bytes<T>, whole(send, count), blocks(recv, count), flow::to_root, root},
         on, where);
  }
  /// Block j of rank i becomes block i of rank j. A block has `count` elements.
  template <detail::verb_element T>
  void all_to_all(group_guard_type& guard, const T* send, T* recv, std::size_t count,
                  const any_stream& on, site where = site::current()) const {
    post(guard, {"all_to_all", bytes<T>, blocks(send, count), blocks(recv, count)}, on, where);
  }

  /// The same three, where the part for rank i has `counts[i]` elements and starts at `displs[i]`.
  /// A list is a pointer or a range of `std::size_t`, on the host.
  template <detail::verb_element T>
  void all_gather_v(group_guard_type& guard, const T* send, std::size_t send_count, T* recv,
                    rank_counts recv_counts, rank_counts displs, const any_stream& on,
                    site where = site::current()) const {
    post(guard,
         {"all_gather_v", bytes<T>, whole(send, send_count), listed(recv, recv_counts, displs)}, on,
         where);
  }
  template <detail::verb_element T>
  void gather_v(group_guard_type& guard, const T* send, std::size_t send_count,
                std::type_identity_t<T>* recv, rank_counts recv_counts, rank_counts displs,
                int root, const any_stream& on, site where = site::current()) const {
    post(guard,
         {"gather_v", bytes<T>, whole(send, send_count), listed(recv, recv_counts, displs),
          flow::to_root, root},
         on, where);
  }
  template <detail::verb_element T>
  void all_to_all_v(group_guard_type& guard, const T* send, rank_counts send_counts,
                    rank_counts send_displs, T* recv, rank_counts recv_counts,
                    rank_counts recv_displs, const any_stream& on,
                    site where = site::current()) const {
    post(guard,
         {"all_to_all_v", bytes<T>, listed(send, send_counts, send_displs),
          listed(recv, recv_counts, recv_displs)},
         on, where);
  }

 protected:
  using flow = detail::verb_flow;
  template <class T>
  static constexpr std::size_t bytes = detail::element_bytes<T>;

  basic_places_communicator(std::shared_ptr<const detail::transport> ranks,
                            std::size_t rank) noexcept
      : ranks_(std::move(ranks)), rank_(rank) {}

  static detail::verb_buffer whole(const void* data, std::size_t count) noexcept {
    return {detail::buffer_shape::whole, data, count};
  }
  void post(group_guard_type& guard, const detail::verb_request& request, const any_stream& on,
            site where) const {
    guard.post(*ranks_, rank_, request, on, where);
  }

 private:
  friend struct detail::internals;

  static detail::verb_buffer blocks(const void* data, std::size_t count) noexcept {
    return {detail::buffer_shape::blocks, data, count};
  }
  static detail::verb_buffer listed(const void* data, rank_counts counts,
                                    rank_counts displs) noexcept {
    return {detail::buffer_shape::listed, data, 0, counts, displs};
  }

  std::shared_ptr<const detail::transport> ranks_;
  std::size_t rank_;
};

/// A place as a rank, with every communication call.
class places_communicator : public basic_places_communicator {
 public:
  /// `reduce` for every rank, by one kernel: the result is bitwise equal on each, and on every run.
  template <class T, detail::fold_operator<T> Op, class = detail::compiler_mode>
  void all_reduce(group_guard_type& guard, const T* send, T* recv, std::size_t count, const Op& op,
                  const any_stream& on, site where = site::current()) const {
    post(guard,
         {"all_reduce", bytes<T>, whole(send, count), whole(recv, count), flow::all_pairs, 0,
          detail::make_fold<T>(op)},
         on, where);
  }

 private:
  friend struct detail::internals;
  places_communicator(std::shared_ptr<const detail::transport> ranks, std::size_t rank) noexcept
      : basic_places_communicator(std::move(ranks), rank) {}
};

namespace detail {

template <class Comm>
concept over_places =
    std::same_as<Comm, places_communicator> || std::same_as<Comm, basic_places_communicator>;

[[nodiscard]] bool on_one_device(const place_group& group, std::span<const std::size_t> places);

/// Refuses an empty list, a place that the group lacks, and places on different devices.
void check_rank_places(const place_group& group, std::span<const std::size_t> places,
                       std::string_view call);

[[nodiscard]] std::shared_ptr<const transport> make_places_transport(
    const place_group& group, const std::vector<std::size_t>& places);

/// Checks nothing.
template <over_places Comm>
[[nodiscard]] std::vector<Comm> connect(const place_group& group,
                                        const std::vector<std::size_t>& places) {
  const auto ranks = make_places_transport(group, places);
  std::vector<Comm> communicators;
  communicators.reserve(places.size());
  for (std::size_t rank = 0; rank < places.size(); ++rank) {
    communicators.push_back(internals::make<Comm>(ranks, rank));
  }
  return communicators;
}

}  // namespace detail

/// A set of communicators, in which rank i is at `group.place(places[i])`. A place may have several
/// ranks. Refuses an empty list, and places on different devices.
template <detail::over_places Comm = places_communicator>
[[nodiscard]] std::vector<Comm> make_communicators(const place_group& group,
                                                   const std::vector<std::size_t>& places) {
  detail::check_rank_places(group, places, "make_communicators");
  return detail::connect<Comm>(group, places);
}

/// The same for every place of the group, so that a rank is its place's index.
template <detail::over_places Comm = places_communicator>
[[nodiscard]] std::vector<Comm> make_communicators(const place_group& group) {
  std::vector<std::size_t> places(group.size());
  std::iota(places.begin(), places.end(), std::size_t{0});
  return make_communicators<Comm>(group, places);
}

}  // namespace sharded
