#pragma once

// The ways in which the fuzzer's bytes reach the reader, and come back from the writer.

#include <algorithm>
#include <filesystem>
#include <functional>
#include <ios>
#include <sstream>
#include <string>

namespace sharded::fuzz {

/// Gives a few bytes at a time, as a pipe may. The reader makes a block of as little as one read.
class trickle : public std::stringbuf {
 public:
  trickle(const std::string& bytes, std::streamsize most) : std::stringbuf(bytes), most_(most) {}

 protected:
  std::streamsize xsgetn(char* to, std::streamsize count) override {
    return std::stringbuf::xsgetn(to, std::min(count, most_));
  }

 private:
  std::streamsize most_;
};

[[nodiscard]] std::string gzipped(std::string bytes);

/// What `write` puts in the file that it is given, which is in memory.
[[nodiscard]] std::string written_by(
    const std::function<void(const std::filesystem::path&)>& write);

}  // namespace sharded::fuzz
