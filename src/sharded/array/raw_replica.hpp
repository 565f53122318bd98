#pragma once

#include <sharded/array/raw_array.hpp>
#include <sharded/places/place_group.hpp>

#include <cstddef>
#include <memory>

namespace sharded::detail {

class copy_watch;

/// A `replicated_array` without its element type.
class raw_replica {
 public:
  raw_replica(const place_group& group, std::size_t size, element_type type,
              const array_options& options, const origin& from);
  raw_replica(raw_replica&& other) noexcept;
  raw_replica& operator=(raw_replica&& other) noexcept;
  ~raw_replica();

  /// Of one copy.
  [[nodiscard]] std::size_t size() const noexcept;
  /// Shard i is the copy of place i.
  [[nodiscard]] const raw_array& copies() const noexcept { return copies_; }

  void refresh(const raw_array& source, const origin& from);
  /// On the simulator, throws if the source was written or assigned over after the last refresh.
  void check_fresh(const origin& use) const;

 private:
  raw_array copies_;
  std::unique_ptr<copy_watch> watch_;
};

}  // namespace sharded::detail
