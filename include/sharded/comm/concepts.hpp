#pragma once

#include <sharded/places/stream.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <utility>

// What code that is written for ranks may ask of a communicator. The shape is that of CCCL's
// multi-GPU concept.
//
// A verb takes a guard first and a stream last. It counts elements, or bytes for `void`. It is
// enqueued when its guard ends, so one thread can make the calls of several ranks. The calls in one
// guard must not depend on one another.
namespace sharded {
namespace detail {

template <class Comm>
using guard_of = typename Comm::group_guard_type;

}  // namespace detail

/// One rank of `size()`, with `send` and `recv`. The other communication calls are optional.
template <class Comm>
concept communicator = requires(const Comm& comm, detail::guard_of<Comm>& guard, const void* from,
                                void* to, std::size_t count, int peer, const stream& on) {
  { comm.native_handle() } noexcept -> std::same_as<typename Comm::native_handle_type>;
  { comm.rank() } -> std::convertible_to<int>;
  { comm.size() } -> std::convertible_to<int>;
  { comm.group_guard() } -> std::same_as<typename Comm::group_guard_type>;
  comm.logical_device().context();
  comm.logical_device().underlying_device();
  comm.send(guard, from, count, peer, on);
  comm.recv(guard, to, count, peer, on);
};

template <class Comm, class T = int, class Op = std::plus<>>
concept has_all_reduce =
    communicator<Comm> && requires(const Comm& comm, detail::guard_of<Comm>& guard, const T* send,
                                   T* recv, std::size_t count, const Op& op, const stream& on) {
      comm.all_reduce(guard, send, recv, count, op, on);
    };

template <class Comm, class T = int, class Op = std::plus<>>
concept has_reduce = communicator<Comm> && requires(const Comm& comm, detail::guard_of<Comm>& guard,
                                                    const T* send, T* recv, std::size_t count,
                                                    const Op& op, int root, const stream& on) {
  comm.reduce(guard, send, recv, count, op, root, on);
};

template <class Comm, class T = void>
concept has_all_gather =
    communicator<Comm> && requires(const Comm& comm, detail::guard_of<Comm>& guard, const T* send,
                                   T* recv, std::size_t count, const stream& on) {
      comm.all_gather(guard, send, recv, count, on);
    };

template <class Comm, class T = void>
concept has_all_to_all =
    communicator<Comm> && requires(const Comm& comm, detail::guard_of<Comm>& guard, const T* send,
                                   T* recv, std::size_t count, const stream& on) {
      comm.all_to_all(guard, send, recv, count, on);
    };

template <class Comm, class T = void>
concept has_gather =
    communicator<Comm> && requires(const Comm& comm, detail::guard_of<Comm>& guard, const T* send,
                                   T* recv, std::size_t count, int root, const stream& on) {
      comm.gather(guard, send, recv, count, root, on);
    };

template <class Comm, class T = void>
concept has_broadcast =
    communicator<Comm> && requires(const Comm& comm, detail::guard_of<Comm>& guard, const T* send,
                                   T* recv, std::size_t count, int root, const stream& on) {
      comm.broadcast(guard, send, recv, count, root, on);
    };

template <class Comm, class T = void>
concept has_all_gather_v =
    communicator<Comm> &&
    requires(const Comm& comm, detail::guard_of<Comm>& guard, const T* send, T* recv,
             std::size_t count, const std::size_t* list,
             const stream& on) { comm.all_gather_v(guard, send, count, recv, list, list, on); };

template <class Comm, class T = void>
concept has_gather_v =
    communicator<Comm> &&
    requires(const Comm& comm, detail::guard_of<Comm>& guard, const T* send, T* recv,
             std::size_t count, const std::size_t* list, int root,
             const stream& on) { comm.gather_v(guard, send, count, recv, list, list, root, on); };

template <class Comm, class T = void>
concept has_all_to_all_v =
    communicator<Comm> && requires(const Comm& comm, detail::guard_of<Comm>& guard, const T* send,
                                   T* recv, const std::size_t* list, const stream& on) {
      comm.all_to_all_v(guard, send, list, list, recv, list, list, on);
    };

/// Calls `post(guard)` with a new guard of `comm`, and ends the guard. If the guard has a
/// `close()`, that is how, so what a destructor could not throw is thrown here.
template <communicator Comm, std::invocable<detail::guard_of<Comm>&> Post>
void with_group_guard(const Comm& comm, Post&& post) {
  detail::guard_of<Comm> guard = comm.group_guard();
  std::invoke(std::forward<Post>(post), guard);
  if constexpr (requires { guard.close(); }) {
    guard.close();
  }
}

}  // namespace sharded
