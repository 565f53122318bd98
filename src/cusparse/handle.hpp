#pragma once

#include <sharded/places/place_group.hpp>

#include "runtime/backend.hpp"

#include <cusparse.h>

#include <memory>
#include <string_view>

namespace sharded::detail::vendor {

/// Throws unless the status is success, naming the cuSPARSE `step`.
void check(cusparseStatus_t status, std::string_view step);

/// A place's cuSPARSE handle, kept in the group's `lib_state`. Plans share it, so that it lasts as
/// long as any of them. It is used only in a task's device entry, where the group's lock makes
/// binding the stream and the call one step.
struct place_handle {
  std::shared_ptr<cusparseContext> context;
  std::shared_ptr<group_state> group;
  std::size_t place = 0;

  /// For cuSPARSE's calls outside a task, which would bind a context to a thread that has none.
  [[nodiscard]] std::unique_ptr<handle> activate() const;
  /// The handle, bound to the stream.
  [[nodiscard]] cusparseHandle_t on(native_stream stream) const;
};

[[nodiscard]] const place_handle& handle_of(const place_group& group, std::size_t place);

}  // namespace sharded::detail::vendor
