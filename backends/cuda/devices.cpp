#include "cuda/devices.hpp"

#include <sharded/detail/core/checks.hpp>

#include "core/split.hpp"
#include "cuda/cuda_backend.hpp"
#include "cuda/driver.hpp"

#include <map>
#include <mutex>
#include <utility>

namespace sharded::detail {
namespace gpu {
namespace {

/// The device cut into the smallest equal groups it allows, which can then be joined freely.
sm_set smallest_groups(int device) {
  require_device(device);
  const unsafe_call_scope scope(primary_context(device));
  const CUdevResource all = device_sms(device);
  unsigned count = all.sm.smCount;
  sm_set groups(count);
  // With co-scheduling, Hopper splits in eights and 132 SMs would give 64 + 64.
  check(driver().split_by_count(groups.data(), &count, &all, nullptr,
                                CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, 2),
        "place_group", "cuDevSmResourceSplitByCount");
  if (count == 0) {
    fail(error_code::unsupported, "place_group", "device ", device,
         " cannot be split into green contexts; use by_devices");
  }
  groups.resize(count);
  return groups;
}

bool has_native_atomics(int device, int peer) {
  int supported = 0;
  check(cudaDeviceGetP2PAttribute(&supported, cudaDevP2PAttrNativeAtomicSupported, device, peer),
        "place_group", "cudaDeviceGetP2PAttribute");
  return supported != 0;
}

template <class Location, class Type>
Location device_location(const place& where, Type type) {
  Location location{};
  location.type = type;
  location.id = where.device;
  return location;
}

#if CUDA_VERSION >= 13040
template <class Location, class Type>
Location domain_location(const place& where, Type type) {
  Location location{};
  location.type = type;
  location.localized.deviceId = static_cast<unsigned char>(where.device);
  location.localized.localityDomainId = static_cast<unsigned char>(where.domain.value_or(0));
  return location;
}

int driver_version() {
  int version = 0;
  check(cudaDriverGetVersion(&version), "by_locality_domains", "cudaDriverGetVersion");
  return version;
}
#endif

}  // namespace

void require_device(int device) {
  const std::size_t count = cuda_device_count();
  if (device < 0 || std::cmp_greater_equal(device, count)) {
    refuse("place_group", "there is no device ", device, "; this machine has ", count,
           ", numbered from 0");
  }
  int major = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device), "place_group",
        "cudaDeviceGetAttribute");
  if (major < 8) {
    fail(error_code::unsupported, "place_group", "device ", device, " has compute capability ",
         major, ".x, and 8.0 or later is needed; use another device or SHARDED_BACKEND=sim");
  }
}

CUdevice device_handle(int device) {
  CUdevice handle = 0;
  check(driver().device_get(&handle, device), "place_group", "cuDeviceGet");
  return handle;
}

CUcontext primary_context(int device) {
  static std::mutex mutex;
  static std::map<int, CUcontext> retained;
  const std::scoped_lock lock(mutex);
  CUcontext& context = retained[device];
  if (context == nullptr) {
    check(driver().primary_retain(&context, device_handle(device)), "place_group",
          "cuDevicePrimaryCtxRetain");
  }
  return context;
}

std::string device_name(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "place_group", "cudaGetDeviceProperties");
  return static_cast<const char*>(properties.name);
}

CUdevResource device_sms(int device) {
  CUdevResource sms{};
  check(driver().device_resource(device_handle(device), &sms, CU_DEV_RESOURCE_TYPE_SM),
        "place_group", "cuDeviceGetDevResource");
  return sms;
}

void enable_peer_access(int device, int peer, peer_atomics atomics) {
  int possible = 0;
  check(cudaDeviceCanAccessPeer(&possible, device, peer), "place_group", "cudaDeviceCanAccessPeer");
  if (possible == 0) {
    fail(error_code::unsupported, "place_group", "device ", device,
         " cannot reach the memory of device ", peer, "; put them in separate groups");
  }
  if (atomics == peer_atomics::required && !has_native_atomics(device, peer)) {
    fail(error_code::unsupported, "place_group", "the link from device ", device, " to device ",
         peer,
         " has no native atomics, so a count that both update could lose updates; pass "
         "peer_atomics::unused if no callable uses atomics on one address from two devices");
  }
  const context_scope scope(primary_context(device));
  const cudaError_t status = cudaDeviceEnablePeerAccess(peer, 0);
  ignore(status);
  if (status != cudaErrorPeerAccessAlreadyEnabled) {
    check(status, "place_group", "cudaDeviceEnablePeerAccess");
  }
}

std::vector<sm_set> split_sms(int device, std::span<const std::size_t> sm_counts) {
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

#if CUDA_VERSION >= 13040

int domain_count(int device) {
  int count = 1;
  if (driver_version() >= 13040) {
    check(cudaDeviceGetAttribute(&count, cudaDevAttrLocalityDomainCount, device),
          "by_locality_domains", "cudaDeviceGetAttribute");
  }
  return count;
}

sm_set domain_sms(int device, int domain) {
  const auto split =
      reinterpret_cast<PFN_cuDevSmResourceSplit_v13010>(find_entry("cuDevSmResourceSplit", 13010));
  // An SM count of zero takes the whole domain. There is no backfill, which would add SMs that are
  // far from the memory, and co-scheduling in pairs loses no SM to alignment.
  CU_DEV_SM_RESOURCE_GROUP_PARAMS params{};
  params.coscheduledSmCount = 2;
  params.flags = CU_DEV_SM_RESOURCE_GROUP_LOCALITY_DOMAIN_ID;
#if CUDA_VERSION >= 13050
  // Without this, every domain stops at the count of SMs that each is guaranteed to have.
  if (driver_version() >= 13050) {
    params.flags |= CU_DEV_SM_RESOURCE_GROUP_LOCALITY_DOMAIN_SUPPLEMENTAL_SMS;
  }
#endif
  params.localityDomainId = static_cast<unsigned>(domain);
  const CUdevResource all = device_sms(device);
  sm_set sms(1);
  check(split(sms.data(), 1, &all, nullptr, 0, &params), "by_locality_domains",
        "cuDevSmResourceSplit");
  return sms;
}

#else

int domain_count(int /*device*/) {
  return 1;
}

sm_set domain_sms(int /*device*/, int /*domain*/) {
  fail(error_code::unsupported, "by_locality_domains",
       "this build cannot use locality domains; build with CUDA 13.4 or later");
}

#endif

CUmemLocation driver_location(const place& where) {
#if CUDA_VERSION >= 13040
  if (where.kind == place_kind::locality_domain) {
    return domain_location<CUmemLocation>(where, CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN);
  }
#endif
  return device_location<CUmemLocation>(where, CU_MEM_LOCATION_TYPE_DEVICE);
}

cudaMemLocation runtime_location(const place& where) {
#if CUDA_VERSION >= 13040
  if (where.kind == place_kind::locality_domain) {
    return domain_location<cudaMemLocation>(where, cudaMemLocationTypeDeviceLocalityDomain);
  }
#endif
  return device_location<cudaMemLocation>(where, cudaMemLocationTypeDevice);
}

}  // namespace gpu

std::size_t cuda_device_count() {
  int driver_version = 0;
  gpu::ignore(cudaDriverGetVersion(&driver_version));
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (driver_version == 0 || status == cudaErrorNoDevice || status == cudaErrorStubLibrary) {
    gpu::ignore(status);
    return 0;
  }
  gpu::check(status, "place_group",
             "finding the GPUs (set SHARDED_BACKEND=sim or cpu to run without one)");
  return static_cast<std::size_t>(count);
}

int cuda_current_device() {
  int device = 0;
  gpu::check(cudaGetDevice(&device), "place_group", "cudaGetDevice");
  return device;
}

std::vector<place_spec> cuda_green_specs(int device, std::size_t count) {
  const gpu::sm_set groups = gpu::smallest_groups(device);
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

std::vector<place_spec> cuda_domain_specs(int device) {
  gpu::require_device(device);
  const int count = gpu::domain_count(device);
  if (count <= 1) {
    return {place_spec::whole_device(device)};
  }
  std::vector<place_spec> specs;
  specs.reserve(static_cast<std::size_t>(count));
  for (int domain = 0; domain < count; ++domain) {
    specs.push_back(place_spec::locality_domain(device, domain));
  }
  return specs;
}

}  // namespace sharded::detail
