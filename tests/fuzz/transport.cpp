#include "tests/fuzz/transport.hpp"

#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <fstream>
#include <stdexcept>

namespace sharded::fuzz {

std::string gzipped(std::string bytes) {
  // The smallest window and tables, as clearing them is most of the cost.
  constexpr int small_window_with_gzip_wrapper = 9 + 16;
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, small_window_with_gzip_wrapper, 1, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()) + 64, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  const int status = deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  if (status != Z_STREAM_END) {
    throw std::runtime_error("the fuzzer could not compress its input");
  }
  return packed;
}

std::string written_by(const std::function<void(const std::filesystem::path&)>& write) {
  const int descriptor = memfd_create("fuzz", MFD_CLOEXEC);
  const std::filesystem::path path = "/dev/fd/" + std::to_string(descriptor);
  write(path);
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  close(descriptor);
  return bytes.str();
}

}  // namespace sharded::fuzz
