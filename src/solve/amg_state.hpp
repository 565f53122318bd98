#pragma once

#include <sharded/amg/options.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include "amg/cycle.hpp"

#include <cstddef>
#include <memory>

namespace sharded::detail {

/// What the copies of an `amg` share.
template <sparse_value T>
class amg_state {
 public:
  amg_state() = default;
  amg_state(const amg_state&) = delete;
  amg_state& operator=(const amg_state&) = delete;
  virtual ~amg_state() = default;

  virtual void refresh(located<place_group> group, const sharded_csr<T>& A) = 0;
  /// The vectors have the right length.
  virtual void apply(const place_group& group, const sharded_array<T>& r, sharded_array<T>& z) = 0;
  [[nodiscard]] virtual const amg_summary& summary() const noexcept = 0;
  /// The level exists.
  [[nodiscard]] virtual host_csr<double> download(std::size_t level,
                                                  multigrid::level_part part) const = 0;
};

/// For a matrix of one process.
template <sparse_value T>
[[nodiscard]] std::unique_ptr<amg_state<T>> make_local_amg(located<place_group> group,
                                                           const sharded_csr<T>& A,
                                                           const amg_options<T>& options);

/// For a matrix that is spread over processes. Collective.
template <sparse_value T>
[[nodiscard]] std::unique_ptr<amg_state<T>> make_gathered_amg(located<place_group> group,
                                                              const sharded_csr<T>& A,
                                                              const amg_options<T>& options);

}  // namespace sharded::detail
