#include "caller.hpp"

#include <span>
#include <utility>
#include <vector>

namespace caller {

static_assert(move_only<doubles, device_scalar<int>, replicated_array<int>, stop_flag>);
static_assert(std::derived_from<stop_flag, device_scalar<bool>>);

void making_arrays(const place_group& group, const stream& on, double* memory, size_t n) {
  const std::vector<size_t> listed{n, 0};
  const shard_spec spec{.size = n, .place = 0, .stream = on};
  gives<doubles>(doubles::allocate(group, n), doubles::allocate(group, {n, n}, {.color = 1}));
  gives<doubles>(doubles::allocate_contiguous(group, listed),
                 doubles::allocate_contiguous(group, {spec, spec}, {.color = 1}));
  gives<doubles>(doubles::adopt(group, {{.data = memory, .size = n, .place = 0, .stream = on}}),
                 doubles::adopt(group, {{memory, n, 0, on}}, {.color = 1}));
  doubles array;
  array = doubles::allocate_like(sharded_array<int>::allocate(group, std::vector{spec}));
  array.repartition(group, n);
  array.repartition(group, listed, {.color = 1});
}

void using_arrays(doubles& array, const doubles& fixed, std::span<double> host, const stream& on) {
  gives<size_t>(fixed.size(), fixed.shard_count());
  gives<bool>(fixed.empty(), fixed.is_contiguous());
  gives<std::vector<shard_spec>>(fixed.layout());
  gives<doubles>(fixed.slice(0, 1));
  const array_shard<double> shard = array.shard(0);
  gives<double*>(shard.data, array.contiguous_data());
  gives<const double*>(fixed.shard(0).data, fixed.contiguous_data());
  gives<size_t>(shard.size, shard.global_offset, shard.place);
  gives<stream>(shard.stream);

  array.copy_from_host(host);
  array.copy_from_host(host, blocking::no);
  fixed.copy_to_host(host);
  fixed.copy_to_host(host, blocking::yes);
  gives<std::vector<double>>(fixed.to_host());
  copy_between(fixed, array);
  copy_between(fixed, array.slice(0, 1), blocking::no);
  fixed.fork_from(on);
  fixed.join_into(on);
  fixed.sync();
}

void scalars(const place_group& group, const stream& on) {
  device_scalar<double> scalar(group);
  const device_scalar<double> fixed(group, 1);
  scalar.set(2);
  gives<double>(fixed.get());
  gives<double*>(scalar.data());
  gives<const double*>(fixed.data());
  fixed.fork_from(on);
  fixed.join_into(on);
  fixed.sync();

  stop_flag stop(group);
  stop.raise();
  stop.lower();
  gives<bool>(std::as_const(stop).is_raised());
}

void pinned(const place_group& group, doubles& on_places) {
  static_assert(move_only<pinned_array<double>>);
  auto host = pinned_array<double>::allocate(group, 4);
  gives<std::span<double>>(host.write());
  gives<std::span<const double>>(host.read());
  gives<double*>(host.data());
  gives<size_t>(host.size());
  gives<bool>(host.empty());
  host[0] = host[1] + std::as_const(host)[2];
  on_places.copy_from_host(host, blocking::no);
  on_places.copy_to_host(host.slice(0, 4), blocking::no);
}

void replicas(const place_group& group, const doubles& source, const stream& on) {
  replicated_array<double> copies(group, source);
  const replicated_array<double> fixed(group, source, {.color = 1});
  copies.refresh(source);
  gives<size_t>(fixed.size());
  gives<array_shard<const double>>(fixed.on(0));
  fixed.fork_from(on);
  fixed.join_into(on);
  fixed.sync();
}

}  // namespace caller
