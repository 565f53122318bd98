#include <sharded/algorithm/group_loan.hpp>
#include <sharded/algorithm/results.hpp>
#include <sharded/array/buffer.hpp>
#include <sharded/array/host_buffer.hpp>
#include <sharded/core/fail.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/places/group_state.hpp>
#include <sharded/places/quietly.hpp>

#include <algorithm>

namespace sharded::detail {
namespace {

/// Results up to this size are written straight to the host, which saves the time of a copy.
constexpr std::size_t direct_bytes = 4096;

struct result_memory {
  host_buffer pinned;
  buffer<std::byte> on_place;
};

}  // namespace

result_call into_arrays(located<place_group> group, std::string_view call,
                        std::initializer_list<const raw_array*> results) {
  result_call made{
      .group = &*group, .from = {.label = call, .where = group.where()}, .results = {}};
  for (const raw_array* result : results) {
    result->check_group(group_access::state(*group), call, "the result");
    if (std::ranges::count(results, result) > 1) {
      refuse(call, "one scalar is given for two results; give each result its own");
    }
    for (const region& part : result->regions(0, result->size())) {
      made.results.push_back(part);
    }
  }
  return made;
}

void fetch_bytes(located<place_group> group, std::string_view call, std::span<std::byte> host,
                 const result_maker& enqueue) {
  const origin from{.label = call, .where = group.where()};
  const eager_scope scope(group_access::state(*group), call, "use its `_into` form");
  const bool is_direct = host.size() <= direct_bytes;
  group_loan<result_memory> kept(*group);
  region result;
  const std::exception_ptr failure = quietly([&] {
    if (!is_direct && kept->on_place.size() < host.size()) {
      kept->on_place = buffer<std::byte>(group->stream(0), std::bit_ceil(host.size()), from);
    }
    result = is_direct ? kept->pinned.reserve(group->stream(0), host.size(), from)
                       : kept->on_place.memory().part(0, host.size());
  });
  enqueue({.group = &*group, .from = from, .results = {result}, .failure = failure});
  if (is_direct) {
    kept->pinned.wait();
    std::ranges::copy(on_host(result), host.begin());
    return;
  }
  batch work(group_access::state(*group), from);
  work.copy(result.owner->home(), copy_kind::place_to_host, untracked(host.data(), host.size()),
            result);
  work.run(blocking::yes);
}

}  // namespace sharded::detail
