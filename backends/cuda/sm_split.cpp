#include "cuda/sm_split.hpp"

#include <sharded/detail/core/checks.hpp>

#include "core/split.hpp"
#include "cuda/cuda_backend.hpp"
#include "cuda/devices.hpp"
#include "cuda/scopes.hpp"

namespace sharded::detail {
namespace {

/// The device cut into the smallest equal groups it allows, which can then be joined freely.
gpu::sm_set smallest_groups(int device) {
  gpu::require_device(device);
  const gpu::unsafe_call_scope scope(gpu::primary_context(device));
  const CUdevResource all = gpu::device_sms(device);
  unsigned count = all.sm.smCount;
  gpu::sm_set groups(count);
  // With co-scheduling, Hopper splits in eights and 132 SMs would give 64 + 64.
  gpu::check(gpu::driver().split_by_count(groups.data(), &count, &all, nullptr,
                                          CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, 2),
             "place_group", "cuDevSmResourceSplitByCount");
  if (count == 0) {
    fail(error_code::unsupported, "place_group", "device ", device,
         " cannot be split into green contexts; use by_devices");
  }
  groups.resize(count);
  return groups;
}

}  // namespace

std::vector<place_spec> cuda_green_specs(int device, std::size_t count) {
  const gpu::sm_set groups = smallest_groups(device);
  if (count == 0 || count > groups.size()) {
    refuse("by_green_contexts", "device ", device, " can be split into 1 to ", groups.size(),
           " green contexts, not ", count);
  }
  std::vector<place_spec> specs;
  for (const std::size_t share : even_sizes(groups.size(), count)) {
    specs.push_back(place_spec::green_context(device, share * groups.front().sm.smCount));
  }
  return specs;
}

std::vector<gpu::sm_set> gpu::split_sms(int device, std::span<const std::size_t> sm_counts) {
  const sm_set groups = smallest_groups(device);
  const std::size_t unit = groups.front().sm.smCount;
  std::span<const CUdevResource> left = groups;
  std::vector<sm_set> sets;
  for (const std::size_t sm_count : sm_counts) {
    const std::size_t needed = ceil_div(sm_count, unit);
    if (needed == 0 || needed > left.size()) {
      refuse("place_group", "a green context of ", sm_count, " SMs cannot be made: device ", device,
             " has ", left.size() * unit, " left, in units of ", unit);
    }
    const std::span<const CUdevResource> taken = left.first(needed);
    sets.emplace_back(taken.begin(), taken.end());
    left = left.subspan(needed);
  }
  return sets;
}

}  // namespace sharded::detail
