#include <sharded/algorithm/fill.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/groups.hpp"

// This file stands in for a profiler, through NVTX's static injection.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <string>
#include <vector>

namespace sharded::test {
namespace {

struct heard_ranges {
  std::vector<std::string> open;
  std::string last_closed;
};

heard_ranges& heard() {
  thread_local heard_ranges ranges;
  return ranges;
}

int hear_push(const char* name) {
  heard().open.emplace_back(name);
  return 0;
}

int hear_pop() {
  if (heard().open.empty()) {
    return -1;
  }
  heard().last_closed = heard().open.back();
  heard().open.pop_back();
  return 0;
}

int attach_listener(NvtxGetExportTableFunc_t exported) {
  const auto* const callbacks =
      static_cast<const NvtxExportTableCallbacks*>(exported(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size) == 0) {
    return 0;
  }
  *table[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(&hear_push);
  *table[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(&hear_pop);
  return 1;
}

TEST_CASE("a profiler sees tasks and copies under their labels", "[SIM-39]") {
  with_group(1, [](const place_group& group) {
    auto numbers = sharded_array<int>::allocate(group, 4);
    fill(group, numbers, 7);
    CHECK(heard().last_closed == "fill");
    CHECK(numbers.to_host() == std::vector{7, 7, 7, 7});
    CHECK(heard().last_closed == "copy_to_host");
    CHECK(heard().open.empty());
  });
}

}  // namespace
}  // namespace sharded::test

// NVTX looks for a variable of this name and type.
// NOLINTNEXTLINE(*-identifier-naming,*-non-const-global-variables,*-use-internal-linkage)
NvtxInitializeInjectionNvtxFunc_t InitializeInjectionNvtx2_fnptr = sharded::test::attach_listener;
