#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace sharded::detail {

/// Finds how many keys of each sorted run are among the first `target` of all, from samples alone.
///
/// Each run has a window that holds its cut. A round takes every `stride()`th key of each window,
/// and the order of those samples shrinks the windows' total to a sixteenth or less. Equal keys are
/// ordered by run and position, so duplicates need no more rounds than other keys.
class cut_search {
 public:
  cut_search(std::span<const std::size_t> run_sizes, std::size_t target);

  [[nodiscard]] bool settled() const noexcept { return open_ == 0; }
  /// The cut, once it is settled.
  [[nodiscard]] std::size_t cut(std::size_t run) const noexcept { return low_[run]; }

  [[nodiscard]] std::size_t stride() const noexcept { return stride_; }
  [[nodiscard]] std::size_t first_sample(std::size_t run) const noexcept {
    return low_[run] + stride_ - 1;
  }
  [[nodiscard]] std::size_t samples(std::size_t run) const noexcept {
    return (high_[run] - low_[run]) / stride_;
  }
  /// In the order of all samples, the first `borders()[0]` are surely before the cut, and all but
  /// the first `borders()[1]` are surely not.
  [[nodiscard]] std::array<std::size_t, 2> borders() const noexcept;

  /// `counts` has a row for each border, with the samples of each run that come before it. Returns
  /// false if no order could give them.
  [[nodiscard]] bool narrow(std::span<const std::size_t> counts);

 private:
  void plan_round();

  std::vector<std::size_t> low_;
  std::vector<std::size_t> high_;
  std::size_t wanted_;    ///< Keys in the windows that are before the cut.
  std::size_t open_ = 0;  ///< Keys in the windows.
  std::size_t stride_ = 1;
};

}  // namespace sharded::detail
