#include <sharded/places/batch.hpp>
#include <sharded/places/lane.hpp>
#include <sharded/places/launch.hpp>

namespace sharded::detail {

void launch_task(located<stream> on, std::string_view label, task_entries entries,
                 std::initializer_list<memory_access> accesses) {
  batch work(stream_access::group(*on), {.label = "launch", .where = on.where()});
  if (!entries.only_launches) {
    stream_access::lane(*on)->lend();
  }
  step& task = work.add(*on, std::move(entries)).named(label);
  for (const memory_access& access : accesses) {
    task.declares(access);
  }
  work.run(blocking::no);
}

}  // namespace sharded::detail
