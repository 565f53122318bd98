#pragma once

#include <sharded/algorithm/pieces.hpp>
#include <sharded/places/group_mutex.hpp>
#include <sharded/places/place_group.hpp>
#include <sharded/places/segment.hpp>
#include <sharded/seam/origin.hpp>

#include <cstddef>
#include <mutex>
#include <span>
#include <vector>

namespace sharded::detail {

class recording;

/// One call's loan of the small buffers that a group keeps for its algorithms, so that a call in a
/// loop allocates nothing after the first time.
///
/// The next call gets the same buffers, and the tasks' declarations order the two. So that another
/// thread's call cannot come between this one's stages, it holds the group's lock: enqueue all the
/// stages, and let it end before waiting. One call uses one scratch at a time.
///
/// A graph gets buffers of its own, which last as long as it does.
class scratch {
 public:
  /// The pieces and the results are all that the call uses, and tell whether it is being captured.
  scratch(const place_group& group, const origin& from, std::span<const piece> pieces,
          std::span<const region> results = {});

  /// Memory of the place with no particular contents, aligned to 256 bytes, and apart from all else
  /// that this scratch has given out.
  [[nodiscard]] region take(std::size_t place, std::size_t bytes);

 private:
  struct shelf;
  struct store;

  [[nodiscard]] shelf& shelf_of_capture(recording& capture);

  const place_group* group_;
  origin from_;
  store* store_;
  std::unique_lock<group_mutex> lock_;
  shelf* shelf_;
  std::vector<std::size_t> taken_;
};

}  // namespace sharded::detail
