#include <sharded/array/device_scalar.hpp>
#include <sharded/detail/kernels/entries.hpp>

#include <algorithm>

namespace sharded::detail {
namespace {

/// The value travels in the kernel's arguments. A copy from the host would need the caller's bytes
/// to stay put, and would make the host wait for the stream.
struct write_bytes {
  static constexpr std::size_t capacity = 256;

  std::byte* target;
  std::array<std::byte, capacity> bytes;

  SHARDED_FN void operator()(std::size_t i) const { target[i] = bytes[i]; }
};

}  // namespace

void set_scalar(const raw_array& scalar, std::span<const std::byte> value, const origin& from) {
  batch work(scalar.group(from.label), from);
  const extent& home = scalar.at(0);
  for (std::size_t done = 0; done < value.size(); done += write_bytes::capacity) {
    const std::size_t count = std::min(value.size() - done, std::size_t{write_bytes::capacity});
    const region part = home.memory.part(done, count);
    write_bytes body{.target = part.data, .bytes = {}};
    std::ranges::copy(value.subspan(done, count), body.bytes.begin());
    work.add(home.home(), make_index_entries(count, body)).writes(part);
  }
  work.run(blocking::no);
}

}  // namespace sharded::detail
