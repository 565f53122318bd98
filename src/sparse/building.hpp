#pragma once

#include <sharded/detail/kernels/entries.hpp>

#include "sparse/csr_state.hpp"

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>

// What the calls that build a matrix on the places have in common. Their working arrays are each in
// one range of addresses, so that a kernel on any place can search or gather from all of one.
namespace sharded::detail {

/// The public call that a step of a set-up is part of.
struct setup_call {
  located<place_group> group;
  origin from;
};

/// The first element of such an array.
template <class T>
[[nodiscard]] T* first_element(const raw_array& array) {
  return array.size() != 0 ? array.regions(0, 1).front().as<T>() : nullptr;
}

template <class T, class Function>
struct write_each {
  T* out;
  std::size_t first;
  Function function;

  SHARDED_FN void operator()(std::size_t i) const { out[i] = function(first + i); }
};

/// `out[i] = function(i)`, where the function may read all of the inputs. Only enqueues.
template <class T, class Function>
void tabulate_from(std::initializer_list<const raw_array*> inputs, const raw_array& out,
                   const Function& function, const origin& from) {
  batch work(out.group(from.label), from);
  for (const extent& shard : out.extents()) {
    if (shard.size() != 0) {
      const write_each<T, Function> body{shard.memory.as<T>(), shard.begin, function};
      step& task = work.add(shard.home(), make_index_entries(shard.size(), body));
      for (const raw_array* input : inputs) {
        task.uses_range(input->regions(0, input->size()), access_mode::read);
      }
      task.writes(shard.memory);
    }
  }
  work.run(blocking::no);
}

/// An array for the `rows + 1` offsets of a new matrix.
[[nodiscard]] sharded_array<std::int64_t> allocate_offsets(located<place_group> group,
                                                           std::size_t rows,
                                                           const csr_options& options);

/// `make_csr_state` for offsets in that array, which stay on the places. The caller fills in
/// columns that ascend. Blocks.
[[nodiscard]] std::unique_ptr<csr_state> make_csr_state_on_places(
    const place_group& group, std::size_t cols, const sharded_array<std::int64_t>& offsets,
    element_type value_type, const csr_options& options, const origin& from);

}  // namespace sharded::detail
