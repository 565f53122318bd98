#pragma once

#include <sharded/places/place_group.hpp>

#include <cstddef>
#include <memory>

namespace sharded {

namespace detail {
class handle;
}  // namespace detail

/// Makes a place's device and context current on this thread, for a library that takes them from
/// the thread, and restores the caller's when it ends. Scopes nest. It does nothing on the
/// simulator.
class [[nodiscard]] place_scope {
 public:
  place_scope(const place_group& group, std::size_t place);
  place_scope(const place_scope&) = delete;
  place_scope& operator=(const place_scope&) = delete;
  ~place_scope();

 private:
  std::shared_ptr<detail::group_state> group_;
  std::unique_ptr<detail::handle> active_;
};

}  // namespace sharded
