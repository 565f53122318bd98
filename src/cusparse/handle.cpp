#include "cusparse/handle.hpp"

#include <sharded/detail/core/checks.hpp>
#include <sharded/detail/runtime/batch.hpp>

#include "runtime/cuda/relaxed_scope.hpp"
#include "runtime/group_state.hpp"

namespace sharded::detail::vendor {

void check(cusparseStatus_t status, std::string_view step) {
  if (status != CUSPARSE_STATUS_SUCCESS) {
    fail(status == CUSPARSE_STATUS_ALLOC_FAILED ? error_code::out_of_memory
                                                : error_code::backend_failure,
         "cusparse_engine", step, " failed: ", cusparseGetErrorString(status));
  }
}

std::unique_ptr<handle> place_handle::activate() const {
  return group->backend().activate_device(place);
}

cusparseHandle_t place_handle::on(native_stream stream) const {
  check(cusparseSetStream(context.get(), stream), "cusparseSetStream");
  return context.get();
}

const place_handle& handle_of(const place_group& group, std::size_t place) {
  return group.lib_state<place_handle>(place, [&] {
    // Made inside a task, where the device's primary context is current.
    place_handle made{
        .context = {}, .group = internals::state(group).shared_from_this(), .place = place};
    const auto create = [&made](const device_launch&) {
      cusparseHandle_t handle = nullptr;
      check(cusparseCreate(&handle), "cusparseCreate");
      made.context.reset(handle, [home = made](cusparseHandle_t unused) {
        home.group->defer(quietly([&] {
          const auto active = home.activate();
          const relaxed_scope relaxed;
          cusparseDestroy(unused);
        }));
      });
    };
    batch work(internals::state(group), {.label = "cusparseCreate"});
    work.add(group.stream(place), {.device = create});
    work.run(blocking::no);
    return made;
  });
}

}  // namespace sharded::detail::vendor
