#pragma once

#include <sharded/comm/communicator.hpp>
#include <sharded/comm/communicator_guard.hpp>
#include <sharded/comm/logical_device.hpp>

#include <cstddef>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

namespace sharded {

namespace detail {
struct communicator_access;
}  // namespace detail

/// A place as a rank, with every verb but `all_reduce`. Get them from `make_communicators`. Copies
/// are the same rank, and keep alive what they need of the group.
///
/// Verbs run in the order of their streams, never block, and can be captured. A stream is any of
/// the group's, or a CUDA stream that outlives the guard. A rank's own part may be the very same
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
  friend struct detail::communicator_access;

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

/// A place as a rank, with every verb.
class places_communicator : public basic_places_communicator {
 public:
  /// `reduce` for every rank, by one kernel: the same bits on each, and on every run.
  template <class T, detail::fold_operator<T> Op, class = detail::compiler_mode>
  void all_reduce(group_guard_type& guard, const T* send, T* recv, std::size_t count, const Op& op,
                  const any_stream& on, site where = site::current()) const {
    post(guard,
         {"all_reduce", bytes<T>, whole(send, count), whole(recv, count), flow::all_pairs, 0,
          detail::make_fold<T>(op)},
         on, where);
  }

 private:
  friend struct detail::communicator_access;
  places_communicator(std::shared_ptr<const detail::transport> ranks, std::size_t rank) noexcept
      : basic_places_communicator(std::move(ranks), rank) {}
};

/// The library's way to make a communicator.
struct detail::communicator_access {
  template <class Comm>
  [[nodiscard]] static Comm make(std::shared_ptr<const transport> ranks,
                                 std::size_t rank) noexcept {
    return {std::move(ranks), rank};
  }
};

}  // namespace sharded
