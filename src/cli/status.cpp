#include "status.hpp"

#include <exception>
#include <iostream>
#include <new>

namespace sharded::cli {

exit_status status_of(error_code code) {
  switch (code) {
    case error_code::invalid_argument:
    case error_code::too_large:
    case error_code::unsupported:
    case error_code::bad_input:
      return refused;
    default:
      return failed;
  }
}

void complain(std::string_view message, std::string_view context) {
  std::cerr << "sharded: " << context << message << '\n';
}

exit_status complain_of_exception(std::string_view context) {
  try {
    throw;
  } catch (const error& failure) {
    complain(failure.what(), context);
    return status_of(failure.code());
  } catch (const std::bad_alloc&) {
    complain("the host ran out of memory", context);
  } catch (const std::exception& failure) {
    complain(failure.what(), context);
  }
  return failed;
}

}  // namespace sharded::cli
