#include <sharded/detail/kernels/entries.hpp>

#include "algorithm/cut_search.hpp"

namespace sharded::detail {
namespace {

struct copy_sample_byte {
  const std::byte* first;
  std::size_t stride_bytes;
  std::size_t element_bytes;
  std::byte* out;

  SHARDED_FN void operator()(std::size_t i) const {
    out[i] = first[((i / element_bytes) * stride_bytes) + (i % element_bytes)];
  }
};

}  // namespace

task_entries make_sample_entries(const std::byte* first, std::size_t stride, std::size_t count,
                                 std::size_t element_bytes, std::byte* out) {
  return make_index_entries(count * element_bytes,
                            copy_sample_byte{first, stride * element_bytes, element_bytes, out});
}

}  // namespace sharded::detail
