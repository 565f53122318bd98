#include <sharded/core/checked.hpp>
#include <sharded/engine/cut_search.hpp>

#include <algorithm>
#include <numeric>

namespace sharded::detail {

cut_search::cut_search(std::span<const std::size_t> run_sizes, std::size_t target)
    : low_(run_sizes.size()), high_(run_sizes.begin(), run_sizes.end()), wanted_(target) {
  plan_round();
}

void cut_search::plan_round() {
  open_ = std::reduce(high_.begin(), high_.end()) - std::reduce(low_.begin(), low_.end());
  if (wanted_ == open_) {
    low_ = high_;
    wanted_ = 0;
  }
  if (wanted_ == 0) {
    high_ = low_;
    open_ = 0;
  }
  // A round leaves at most two strides for each run.
  const std::size_t most_samples = std::max<std::size_t>(2048, 64 * low_.size());
  stride_ = std::max<std::size_t>(1, ceil_div(open_, most_samples));
}

std::array<std::size_t, 2> cut_search::borders() const noexcept {
  // The mth sample is preceded by m strides of keys, itself included, and by less than one more
  // stride of each other run.
  const std::size_t doubt = (low_.size() - 1) * (stride_ - 1);
  std::size_t total = 0;
  for (std::size_t run = 0; run < low_.size(); ++run) {
    total += samples(run);
  }
  return {(wanted_ - std::min(wanted_, doubt)) / stride_, std::min(total, wanted_ / stride_)};
}

bool cut_search::narrow(std::span<const std::size_t> counts) {
  const auto before = counts.first(low_.size());
  const auto possible = counts.subspan(low_.size(), low_.size());
  const std::array totals{std::reduce(before.begin(), before.end()),
                          std::reduce(possible.begin(), possible.end())};
  if (totals != borders() || !std::ranges::equal(before, possible, std::less_equal<>())) {
    return false;
  }
  for (std::size_t run = 0; run < low_.size(); ++run) {
    high_[run] = std::min(high_[run], first_sample(run) + (possible[run] * stride_));
    low_[run] += before[run] * stride_;
  }
  wanted_ -= totals[0] * stride_;
  plan_round();
  return true;
}

}  // namespace sharded::detail
