#include <sharded/places/group_state.hpp>
#include <sharded/places/release.hpp>
#include <sharded/places/sequencer.hpp>

namespace sharded::detail {

lane_list lanes_for_release(group_state& group, const lane_list& homes, release_time time) {
  lane_list lanes = homes;
  call_lanes asked{.can_capture = capturable::no};
  for (std::shared_ptr<lane>& home : lanes) {
    if (home->borrowed() && time == release_time::late) {
      const std::shared_ptr<lane> stand_in =
          stream_access::lane(group.aside(home->place().value_or(0)));
      home->pass_on_debt(*stand_in);
      stand_in->follow(home, home->last_call());
      home = stand_in;
    }
    add_once(asked.used, home);
  }
  try {
    const sequencer order(group, "free", asked);
  } catch (const capture_error&) {
    // This is the last chance to mark the end of the work on a borrowed stream.
    for (const std::shared_ptr<lane>& home : asked.used) {
      if (home->borrowed() && home->capture().idle()) {
        home->tick();
        home->seal();
      }
    }
    throw;
  }
  return lanes;
}

}  // namespace sharded::detail
