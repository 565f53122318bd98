#include "sim/operations.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <cstring>

namespace sharded::detail::simulated {

operation make_operation(task work) {
  if (!work.entries.host) {
    refuse(work.label, "the task has no host entry; give the simulator a host twin to run");
  }
  operation made{
      .label = std::move(work.label), .where = work.where, .work = std::move(work.entries.host)};
  made.accesses.reserve(work.accesses.size());
  workload declared;
  for (const memory_access& access : work.accesses) {
    made.accesses.push_back({.access = access});
    declared.bytes += access.bytes * access.count;
  }
  made.load = work.load.value_or(declared);
  return made;
}

operation make_operation(const copy_request& request, const origin& from) {
  const address source = address_of(request.from);
  const address target = address_of(request.to);
  if (request.bytes != 0 && (source == 0 || target == 0)) {
    refuse(from.label, "a copy of ", request.bytes, " bytes has a null pointer; give real memory");
  }
  if (std::max(source, target) - std::min(source, target) < request.bytes) {
    refuse(from.label, "the two sides of a copy of ", request.bytes,
           " bytes overlap; copy through a buffer");
  }
  const auto side = [&request](access_mode mode, const void* first, copy_kind on_host) {
    return declared_access{
        .access = {.mode = mode, .first = first, .bytes = request.bytes},
        .within = request.kind == on_host ? reach::places_or_host : reach::places};
  };
  return {.label = std::string(from.label),
          .where = from.where,
          .accesses = {side(access_mode::read, request.from, copy_kind::host_to_place),
                       side(access_mode::write, request.to, copy_kind::place_to_host)},
          .load = {.bytes = request.bytes},
          .work = [request](const host_launch&) {
            if (request.bytes != 0) {
              std::memcpy(request.to, request.from, request.bytes);
            }
          }};
}

}  // namespace sharded::detail::simulated
