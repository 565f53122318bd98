#pragma once

#include "tests/support/scratch.hpp"

#include <initializer_list>
#include <string>
#include <string_view>

namespace sharded::test {

struct outcome {
  int status;
  std::string out;
  std::string err;
};

/// A scratch directory in which shell lines run the `sharded` that lies beside this program.
///
/// It holds `a.mtx`, the matrix [1 0 2; 0 3 0]. `$tested` is the flags that choose the backend
/// under test. A line without them runs on the simulator, since a GPU is slow to start.
class shell : public scratch_directory {
 public:
  shell();

  [[nodiscard]] outcome run(std::string_view line) const;

  /// The standard output of a line that must succeed in silence.
  [[nodiscard]] std::string output(std::string_view line) const;

  /// Checks that the line ends with this status and these words, and prints no result.
  void check_fails(int status, std::string_view line,
                   std::initializer_list<std::string_view> words) const;
};

[[nodiscard]] inline bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace sharded::test
