#include "tests/property/backend_ladder_lambda.hpp"

namespace sharded::test {

detail::task_entries add_index_by_host_compiler(std::span<word> words) {
  return add_index(words);
}

}  // namespace sharded::test
