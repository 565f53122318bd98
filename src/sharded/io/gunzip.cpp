#include <sharded/core/fail.hpp>
#include <sharded/io/byte_source.hpp>

#include <zlib.h>

#include <memory>
#include <new>
#include <utility>
#include <vector>

namespace sharded::detail {
namespace {

class inflater {
 public:
  explicit inflater(byte_source compressed) : compressed_(std::move(compressed)) {
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + gzip_wrapper) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  inflater(const inflater&) = delete;
  inflater& operator=(const inflater&) = delete;
  ~inflater() { inflateEnd(&stream_); }

  std::size_t read(std::span<char> buffer) {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = static_cast<uInt>(buffer.size());
    while (stream_.avail_out == buffer.size() && (in_member_ || start_member())) {
      const bool more_input = fill();
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status == Z_STREAM_END) {
        in_member_ = false;
      } else if (status == Z_BUF_ERROR && !more_input) {
        throw source_fault("the gzip data is truncated; copy or download the file again");
      } else if (status != Z_OK) {
        throw source_fault(concat("the gzip data is damaged (",
                                  stream_.msg != nullptr ? stream_.msg : zError(status),
                                  "); copy or download the file again"));
      }
    }
    return buffer.size() - stream_.avail_out;
  }

 private:
  /// Whether there is input left.
  bool fill() {
    if (stream_.avail_in == 0) {
      stream_.avail_in = static_cast<uInt>(compressed_(input_));
      stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
    }
    return stream_.avail_in != 0;
  }

  /// Whether another member follows. Zeros after a member are padding, as they are to gzip itself.
  bool start_member() {
    while (fill() && *stream_.next_in == 0) {
      ++stream_.next_in;
      --stream_.avail_in;
    }
    in_member_ = stream_.avail_in != 0;
    inflateReset(&stream_);
    return in_member_;
  }

  byte_source compressed_;
  std::vector<char> input_ = std::vector<char>(std::size_t{1} << 16U);
  z_stream stream_{};
  bool in_member_ = true;
};

}  // namespace

byte_source gunzip(byte_source compressed) {
  return [state = std::make_shared<inflater>(std::move(compressed))](std::span<char> buffer) {
    return state->read(buffer);
  };
}

}  // namespace sharded::detail
