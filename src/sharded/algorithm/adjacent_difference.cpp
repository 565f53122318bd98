#include <sharded/algorithm/adjacent_difference.hpp>
#include <sharded/algorithm/stages.hpp>
#include <sharded/algorithm/temporaries.hpp>
#include <sharded/places/eager_scope.hpp>

#include <utility>

namespace sharded::detail {
namespace {

void enqueue_differences(const place_group& group, const origin& from,
                         std::span<const piece> pieces, element_type type,
                         const difference_kernels& kernels) {
  scratch loan(group, from, pieces);
  batch save(group_access::state(group), from);
  batch subtract(group_access::state(group), from);
  region previous;
  for (const piece& range : pieces) {
    const region& out = range.parts[0];
    const region& in = range.parts[1];
    const region borders =
        take_elements(loan, range.on.place(), ceil_div(range.size, kernels.tile), type);
    difference_tasks tasks = kernels.make({.in = in.data,
                                           .out = out.data,
                                           .count = range.size,
                                           .previous = previous.data,
                                           .borders = borders.data});
    save.add(range.on, std::move(tasks.save_borders))
        .reads(in)
        .reads(previous)
        .writes(borders)
        .costs({.bytes = 2 * borders.bytes});
    subtract.add(range.on, std::move(tasks.subtract)).reads(in).reads(borders).writes(out);
    previous = in.part(in.bytes - type.size, type.size);
  }
  save.run(blocking::no);
  subtract.run(blocking::no);
}

}  // namespace

void difference_elements(located<place_group> group, const raw_array& in, const raw_array& out,
                         const difference_kernels& kernels, blocking mode) {
  const origin from{.label = "adjacent_difference", .where = group.where()};
  const std::vector<piece> pieces = cut_output_and_input(*group, out, in, from.label);
  const eager_scope scope(group_access::state(*group), from.label, mode);
  enqueue_differences(*group, from, pieces, in.type(), kernels);
  finish(pieces, mode);
}

}  // namespace sharded::detail
