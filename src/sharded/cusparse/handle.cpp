#include <sharded/core/fail.hpp>
#include <sharded/cusparse/handle.hpp>
#include <sharded/places/batch.hpp>
#include <sharded/places/group_state.hpp>
#include <sharded/places/quietly.hpp>
#include <sharded/seam/cuda/relaxed_scope.hpp>

namespace sharded::detail::vendor {

void check(cusparseStatus_t status, std::string_view step) {
  if (status != CUSPARSE_STATUS_SUCCESS) {
    fail(status == CUSPARSE_STATUS_ALLOC_FAILED ? error_code::out_of_memory
                                                : error_code::backend_failure,
         "cusparse_engine", step, " failed: ", cusparseGetErrorString(status));
  }
}

std::unique_ptr<handle> place_handle::activate() const {
  return group->engine().activate_device(place);
}

cusparseHandle_t place_handle::on(native_stream stream) const {
  check(cusparseSetStream(context.get(), stream), "cusparseSetStream");
  return context.get();
}

const place_handle& handle_of(const place_group& group, std::size_t place) {
  return group.lib_state<place_handle>(place, [&] {
    // Made inside a task, where the device's primary context is current.
    place_handle made{
        .context = {}, .group = group_access::state(group).shared_from_this(), .place = place};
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
    batch work(group_access::state(group), {.label = "cusparseCreate"});
    work.add(group.stream(place), {.device = create});
    work.run(blocking::no);
    return made;
  });
}

}  // namespace sharded::detail::vendor
