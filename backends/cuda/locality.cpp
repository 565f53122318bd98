#include "cuda/locality.hpp"

#include <sharded/detail/core/checks.hpp>

#include "cuda/cuda_backend.hpp"
#include "cuda/devices.hpp"

namespace sharded::detail {
namespace gpu {
namespace {

template <class Location, class Type>
Location device_location(const place& where, Type type) {
  Location location{};
  location.type = type;
  location.id = where.device;
  return location;
}

}  // namespace

#if CUDA_VERSION >= 13040

namespace {

template <class Location, class Type>
Location domain_location(const place& where, Type type) {
  Location location{};
  location.type = type;
  location.localized.deviceId = static_cast<unsigned char>(where.device);
  location.localized.localityDomainId = static_cast<unsigned char>(where.domain.value_or(0));
  return location;
}

}  // namespace

int domain_count(int device) {
  int version = 0;
  check(cudaDriverGetVersion(&version), "by_locality_domains", "cudaDriverGetVersion");
  int count = 1;
  if (version >= 13040) {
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
  fail(error_code::unsupported, "by_locality_domains", "build with CUDA 13.4 or later");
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
