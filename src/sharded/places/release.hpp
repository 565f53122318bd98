#pragma once

#include <sharded/places/capture_tracker.hpp>
#include <sharded/places/lane.hpp>

#include <memory>

namespace sharded::detail {

/// The lanes on which a `release_action` frees the memory of these homes, each ordered after its
/// home. They are the homes themselves, unless the release is late and a home is borrowed. Throws
/// `capture_error` if the release must wait. The group's lock is held.
[[nodiscard]] lane_list lanes_for_release(group_state& group, const lane_list& homes,
                                          release_time time);

}  // namespace sharded::detail
