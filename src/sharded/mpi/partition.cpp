#include <sharded/core/checked.hpp>
#include <sharded/mpi/partition.hpp>
#include <sharded/mpi/process_set.hpp>

#include <algorithm>
#include <numeric>
#include <utility>

namespace sharded::detail {

partition::partition(std::shared_ptr<const process_set> processes,
                     std::span<const std::size_t> sizes, std::string_view call)
    : processes_(std::move(processes)) {
  static_cast<void>(checked_total(call, sizes));
  std::vector<std::size_t> starts(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
  starts_ = std::make_shared<const std::vector<std::size_t>>(std::move(starts));
}

partition partition::gather(std::shared_ptr<const process_set> processes, std::size_t own_size,
                            std::string_view call) {
  const std::vector<std::size_t> sizes = processes->all_gather(own_size, call);
  return {std::move(processes), sizes, call};
}

std::size_t partition::own_first() const noexcept {
  return first(processes_->rank());
}

std::size_t partition::own_size() const noexcept {
  return size(processes_->rank());
}

std::size_t partition::owner(std::size_t index) const noexcept {
  return static_cast<std::size_t>(std::ranges::upper_bound(*starts_, index) - starts_->begin()) - 1;
}

std::vector<std::size_t> partition::boundaries() const {
  return {starts_->begin() + 1, starts_->end() - 1};
}

partition partition::widened(std::size_t width, std::string_view call) const {
  std::vector<std::size_t> sizes(processes_->size());
  for (std::size_t rank = 0; rank < sizes.size(); ++rank) {
    sizes[rank] = checked_bytes(call, size(rank), width);
  }
  return {processes_, sizes, call};
}

void partition::check_matches(const partition& model, std::size_t width, std::string_view call,
                              std::string_view name, std::string_view model_name) const {
  if (processes_ != model.processes_) {
    refuse(call, name, " was made with another mpi_communicator than ", model_name,
           "; make both with the same one, or with its copies");
  }
  static_cast<void>(checked_bytes(call, model.total(), width));
  for (std::size_t rank = 0; rank < processes_->size(); ++rank) {
    if (size(rank) != model.size(rank) * width) {
      refuse(call, "rank ", rank, " holds ", size(rank), " elements of ", name, " and needs ",
             model.size(rank) * width, "; split it among the processes like ", model_name);
    }
  }
}

}  // namespace sharded::detail
