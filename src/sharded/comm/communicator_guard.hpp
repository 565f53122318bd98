#pragma once

#include <sharded/comm/verb_request.hpp>
#include <sharded/places/stream.hpp>

#include <cstddef>
#include <memory>
#include <source_location>

namespace sharded {

class basic_places_communicator;

namespace detail {

class call_group;

}  // namespace detail

/// Collects the calls of all ranks, from one thread, and enqueues them when it ends. Guards are
/// independent: a call is matched only with others that were given the same guard.
class [[nodiscard]] communicator_guard {
 public:
  communicator_guard(const communicator_guard&) = delete;
  communicator_guard& operator=(const communicator_guard&) = delete;
  /// Closes the guard, and leaves any error for `place_group::check`. If an exception is the cause
  /// it drops the calls instead, and `check` names their ranks, unless the exception is a verb's.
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

}  // namespace sharded
