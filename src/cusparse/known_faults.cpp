#include "cusparse/known_faults.hpp"

#include "cusparse/handle.hpp"

namespace sharded::detail::vendor {

const known_faults& present_faults() {
  const auto number = [](libraryPropertyType part) {
    int value = 0;
    check(cusparseGetProperty(part, &value), "cusparseGetProperty");
    return value;
  };
  static const known_faults faults =
      faults_of({number(MAJOR_VERSION), number(MINOR_VERSION), number(PATCH_LEVEL)});
  return faults;
}

}  // namespace sharded::detail::vendor
