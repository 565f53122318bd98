#pragma once

#include <sharded/core/config.hpp>
#include <sharded/detail/kernels/workspace.hpp>

#include <cstddef>

namespace sharded::detail {

/// The compaction of one shard, or of part of a long one. It has 1 to 2^30 elements.
struct select_request {
  const void* in;
  void* out;  ///< `in` itself, or as much room elsewhere.
  std::size_t count;
  const void* previous;  ///< A copy of the element before `in[0]`, if it exists and is wanted.
  std::size_t* kept;
  workspace space{};
};

/// Whether element i differs from the one before it. That holds during a compaction in place too:
/// until element i has been judged, only element i - 1 itself can land on element i - 1.
template <class T, class Equal>
[[nodiscard]] SHARDED_FN bool starts_run(const T* in, std::size_t i, const T* previous,
                                         const Equal& equal) {
  const T* const before = i == 0 ? previous : in + i - 1;
  return before == nullptr || !static_cast<bool>(equal(*before, in[i]));
}

namespace host {

/// Keeps the elements whose index passes the test.
template <class T, class Test>
void select(const select_request& request, const Test& test) {
  const T* const in = static_cast<const T*>(request.in);
  T* const out = static_cast<T*>(request.out);
  std::size_t kept = 0;
  for (std::size_t i = 0; i < request.count; ++i) {
    if (test(in, i)) {
      out[kept++] = in[i];
    }
  }
  *request.kept = kept;
}

}  // namespace host
}  // namespace sharded::detail
