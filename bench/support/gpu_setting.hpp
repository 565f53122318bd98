#pragma once

#include <sharded/places/place_group.hpp>

#include "bench/support/whole_gpu_csr.hpp"

#include <dlfcn.h>

#include <array>
#include <cstddef>
#include <ostream>
#include <string>
#include <vector>

namespace sharded::bench {

/// The card and the libraries that a benchmark runs on.
struct gpu_setting {
  std::string card;
  int sms = 0;
  std::vector<std::size_t> place_sms{};
  std::string driver;
  std::string driver_api;
  std::string cuda;
  std::string cusparse;
};

/// CUDA knows only the version of the driver's API. NVML, which comes with it, knows the release.
[[nodiscard]] inline std::string driver_release() {
  void* const nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  if (nvml == nullptr) {
    return "unknown";
  }
  const auto start = reinterpret_cast<int (*)()>(dlsym(nvml, "nvmlInit_v2"));
  const auto ask =
      reinterpret_cast<int (*)(char*, unsigned)>(dlsym(nvml, "nvmlSystemGetDriverVersion"));
  constexpr unsigned room = 80;
  std::array<char, room> text{};
  const bool known =
      start != nullptr && ask != nullptr && start() == 0 && ask(text.data(), room) == 0;
  return known ? text.data() : "unknown";
}

/// The places of `group` are on one GPU.
[[nodiscard]] inline gpu_setting setting_of(const place_group& group) {
  const auto cuda = [](auto ask) {
    int version = 0;
    check(ask(&version));
    return std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
  };
  const auto cusparse = [](libraryPropertyType part) {
    int number = 0;
    check(cusparseGetProperty(part, &number));
    return std::to_string(number);
  };
  int sms = 0;
  check(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, group.place(0).device));
  std::vector<std::size_t> place_sms(group.size());
  for (std::size_t k = 0; k < group.size(); ++k) {
    place_sms[k] = group.place(k).sm_count;
  }
  return {.card = group.place(0).device_name,
          .sms = sms,
          .place_sms = place_sms,
          .driver = driver_release(),
          .driver_api = cuda(cudaDriverGetVersion),
          .cuda = cuda(cudaRuntimeGetVersion),
          .cusparse = cusparse(MAJOR_VERSION) + '.' + cusparse(MINOR_VERSION) + '.' +
                      cusparse(PATCH_LEVEL)};
}

inline std::ostream& operator<<(std::ostream& out, const gpu_setting& setting) {
  out << setting.card << (setting.place_sms.size() == 1 ? ", one place of " : ", places of ");
  for (const char* joint = ""; const std::size_t sms : setting.place_sms) {
    out << joint << sms;
    joint = " and ";
  }
  return out << " SMs; driver " << setting.driver << ", CUDA " << setting.cuda << ", cuSPARSE "
             << setting.cusparse;
}

}  // namespace sharded::bench
