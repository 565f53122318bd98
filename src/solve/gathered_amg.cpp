// Multigrid for a matrix that is spread over processes. Rank 0 gets the whole matrix and runs every
// cycle, so the bits are those of one process, and so are the memory and the speed.

#include "core/element_types.hpp"
#include "solve/amg_state.hpp"
#include "sparse/distributed_rows.hpp"

#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace sharded::detail {
namespace {

/// The parts of all ranks in order, on rank 0. The others get nothing.
template <class Value>
std::vector<Value> join_on_first(const process_group& processes, std::span<const Value> own,
                                 std::string_view call) {
  std::vector<std::size_t> sent(processes.size());
  sent.front() = own.size();
  const std::vector<std::size_t> received = processes.all_to_all(sent, call);
  std::vector<Value> all;
  processes.together([&] { all.resize(std::reduce(received.begin(), received.end())); });
  processes.exchange_parts(own, sent, std::span(all), received, call);
  return all;
}

template <sparse_value T>
class gathered_amg final : public amg_state<T> {
 public:
  gathered_amg(located<place_group> group, const sharded_csr<T>& A, const amg_options<T>& options)
      : owners_(internals::distributed(A)->whole().rows) {
    constexpr std::string_view call = "amg";
    const eager_scope scope(internals::state(*group), call, blocking_transport_remedy);
    const bool has_modes = !options.near_null_space.empty();
    processes().check_same(std::array{options.block_size, std::size_t{has_modes}}, call,
                           "the block size, or in whether they give modes");
    const host_csr<T> whole = gather(group, A, call);
    std::vector<T> own_modes;
    processes().together([&] {
      const auto& given = internals::state(options.near_null_space);
      if (const auto* const array = std::get_if<raw_array>(&given)) {
        own_modes = as_array<T>(array->local()).to_host(group.where());
      } else if (has_modes) {
        own_modes = std::get<std::vector<T>>(given);
      }
    });
    const std::vector<T> modes = join_on_first<T>(processes(), own_modes, call);
    on_first([&] {
      const sharded_csr<T> matrix(group, whole);
      local_ = make_local_amg<T>(
          group, matrix, {has_modes ? mode_block<T>(modes) : mode_block<T>(), options.block_size});
      vector_ = matrix.make_row_partitioned(1, backing::separate, group.where());
    });
    share_summary(call);
  }

  void refresh(located<place_group> group, const sharded_csr<T>& A) override {
    constexpr std::string_view call = "refresh";
    const eager_scope scope(internals::state(*group), call, blocking_transport_remedy);
    const host_csr<T> whole = gather(group, A, call);
    on_first([&] { local_->refresh(group, sharded_csr<T>(group, whole)); });
    share_summary(call);
  }

  void apply(const place_group& group, const sharded_array<T>& r, sharded_array<T>& z) override {
    const eager_scope scope(internals::state(group), "amg", blocking_transport_remedy);
    std::vector<T> whole = r.gather_to_host();
    on_first([&] {
      vector_.copy_from_host(whole);
      local_->apply(group, vector_, vector_);
      vector_.copy_to_host(whole);
    });
    z.scatter_from_host(whole);
  }

  [[nodiscard]] const amg_summary& summary() const noexcept override { return summary_; }

  [[nodiscard]] host_csr<double> download(std::size_t level,
                                          multigrid::level_part part) const override {
    if (!local_) {
      refuse("amg", "the levels are on rank 0; ask for them there");
    }
    return local_->download(level, part);
  }

 private:
  [[nodiscard]] const process_group& processes() const noexcept { return owners_.processes(); }

  /// If it throws, all ranks do.
  template <std::invocable Step>
  void on_first(const Step& step) const {
    processes().together([&] {
      if (processes().rank() == 0) {
        step();
      }
    });
  }

  [[nodiscard]] host_csr<T> gather(located<place_group> group, const sharded_csr<T>& A,
                                   std::string_view call) const {
    host_csr<T> own;
    processes().together([&] {
      const distributed_rows<T>* const rows = internals::distributed(A);
      if (rows == nullptr) {
        refuse(call, "the hierarchy is of a matrix that is spread over processes, and this is not");
      }
      static_cast<void>(rows->checked_group(*group, call));
      if (std::max({A.rows(), A.cols(), A.nnz()}) > max_sparse_index) {
        fail(error_code::too_large, call, "the matrix has ", A.rows(), " rows and ", A.nnz(),
             " nonzeros; rank 0 must hold it, and the limit of each is ", max_sparse_index);
      }
      own = rows->download(group.where());
      std::adjacent_difference(own.offsets.begin(), own.offsets.end(), own.offsets.begin());
    });
    // Rank 0 alone keeps the leading zero.
    const std::span lengths = std::span(own.offsets).subspan(processes().rank() == 0 ? 0 : 1);
    host_csr<T> whole{A.rows(), A.cols(), join_on_first<std::int64_t>(processes(), lengths, call),
                      join_on_first<std::int32_t>(processes(), own.colinds, call),
                      join_on_first<T>(processes(), own.values, call)};
    std::partial_sum(whole.offsets.begin(), whole.offsets.end(), whole.offsets.begin());
    return whole;
  }

  void share_summary(std::string_view call) {
    const auto of_first = [&](const auto& own) {
      return processes().all_gather(own, call).front();
    };
    summary_ = local_ ? local_->summary() : amg_summary();
    summary_.end = of_first(summary_.end);
    summary_.has_float_levels = of_first(int{summary_.has_float_levels}) != 0;
    summary_.levels.resize(of_first(summary_.levels.size()));
    for (amg_level& level : summary_.levels) {
      level = of_first(level);
    }
  }

  distribution owners_;
  std::unique_ptr<amg_state<T>> local_;  ///< These two are on rank 0 alone.
  sharded_array<T> vector_;
  amg_summary summary_;
};

}  // namespace

template <sparse_value T>
std::unique_ptr<amg_state<T>> make_gathered_amg(located<place_group> group, const sharded_csr<T>& A,
                                                const amg_options<T>& options) {
  return std::make_unique<gathered_amg<T>>(group, A, options);
}

SHARDED_INSTANTIATE(REAL, make_gathered_amg);

}  // namespace sharded::detail
