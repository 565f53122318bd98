#pragma once

#include "amg/hierarchy.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>

namespace sharded::detail::multigrid {

enum class level_part : std::uint8_t { matrix, prolongator };

/// A V-cycle, with its levels rounded to float or kept in double, their plans and their vectors.
class cycle {
 public:
  cycle() = default;
  cycle(const cycle&) = delete;
  cycle& operator=(const cycle&) = delete;
  virtual ~cycle() = default;

  /// z = M r. Only enqueues, unless the transport between processes blocks.
  virtual void apply(located<place_group> group, const sharded_array<float>& r,
                     sharded_array<float>& z) = 0;
  virtual void apply(located<place_group> group, const sharded_array<double>& r,
                     sharded_array<double>& z) = 0;

  /// Takes new values in place, so that its graphs stay valid. Returns false, having changed
  /// nothing, if they need other kernels.
  [[nodiscard]] virtual bool update(const setup_call& call, const hierarchy_values& values) = 0;

  /// For when another cycle takes its place.
  virtual void outdate_graphs() const noexcept = 0;
  /// Blocks until its values have been written.
  virtual void wait() const = 0;

  [[nodiscard]] virtual host_csr<double> download(std::size_t level, level_part part) const = 0;
};

/// Collective.
[[nodiscard]] std::unique_ptr<cycle> make_cycle(const setup_call& call, hierarchy_values values);

}  // namespace sharded::detail::multigrid
