#include "comm/distribution.hpp"

#include <sharded/detail/core/checks.hpp>

#include <algorithm>
#include <exception>
#include <numeric>
#include <utility>

namespace sharded::detail {

distribution::distribution(process_link link, std::span<const std::size_t> sizes,
                           std::string_view call)
    : link_(std::move(link)) {
  static_cast<void>(checked_total(call, sizes));
  std::vector<std::size_t> starts(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
  starts_ = std::make_shared<const std::vector<std::size_t>>(std::move(starts));
}

distribution distribution::gather(process_link link, std::size_t own_size, std::string_view call) {
  const std::vector<std::size_t> sizes = link.processes->all_gather(own_size, call);
  return {std::move(link), sizes, call};
}

std::size_t distribution::own_first() const noexcept {
  return first(processes().rank());
}

std::size_t distribution::own_size() const noexcept {
  return size(processes().rank());
}

std::size_t distribution::owner(std::size_t index) const noexcept {
  return static_cast<std::size_t>(std::ranges::upper_bound(*starts_, index) - starts_->begin()) - 1;
}

std::vector<std::size_t> distribution::counts_of(std::span<const std::int64_t> indices) const {
  std::vector<std::size_t> counts(processes().size());
  for (const std::int64_t index : indices) {
    ++counts[owner(static_cast<std::size_t>(index))];
  }
  return counts;
}

std::vector<std::size_t> distribution::sizes() const {
  std::vector<std::size_t> all(processes().size());
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    all[rank] = size(rank);
  }
  return all;
}

std::vector<std::size_t> distribution::boundaries() const {
  return {starts_->begin() + 1, starts_->end() - 1};
}

distribution distribution::widened(std::size_t width, std::string_view call) const {
  std::vector<std::size_t> all = sizes();
  for (std::size_t& count : all) {
    count = checked_bytes(call, count, width);
  }
  return with_sizes(all, call);
}

distribution distribution::narrowed(std::size_t width, std::string_view call) const {
  std::vector<std::size_t> all = sizes();
  for (std::size_t& count : all) {
    count /= width;
  }
  return with_sizes(all, call);
}

void distribution::check_same_processes(const distribution& model, std::string_view call,
                                        std::string_view name, std::string_view model_name) const {
  if (link_ != model.link_) {
    refuse(call, name, " was made with another mpi_communicator than ", model_name,
           "; make both with the same one, or with its copies");
  }
}

void distribution::check_matches(const distribution& model, std::size_t width,
                                 std::string_view call, std::string_view name,
                                 std::string_view model_name) const {
  check_same_processes(model, call, name, model_name);
  static_cast<void>(checked_bytes(call, model.total(), width));
  for (std::size_t rank = 0; rank < processes().size(); ++rank) {
    if (size(rank) != model.size(rank) * width) {
      refuse(call, "rank ", rank, " holds ", size(rank), " elements of ", name, " and needs ",
             model.size(rank) * width, "; split it among the processes like ", model_name);
    }
  }
}

void together(const distribution* owners, const std::function<void()>& step) {
  if (owners == nullptr) {
    step();
  } else {
    owners->processes().together(step);
  }
}

void collectively(const distribution* owners, const std::function<void()>& work) {
  std::exception_ptr failure;
  try {
    work();
  } catch (const collective_error&) {
    throw;  // All ranks have it.
  } catch (...) {
    failure = std::current_exception();
  }
  together(owners, [&] {
    if (failure) {
      std::rethrow_exception(failure);
    }
  });
}

bool on_all_ranks(const distribution* owners, bool holds, std::string_view call) {
  return owners != nullptr
             ? std::ranges::count(owners->processes().all_gather(int{holds}, call), 0) == 0
             : holds;
}

void agree(const distribution* owners) {
  together(owners, [] {});
}

}  // namespace sharded::detail
