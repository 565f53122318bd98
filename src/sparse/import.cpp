#include "sparse/import.hpp"

#include <sharded/detail/core/checks.hpp>

#include "core/csr_checks.hpp"
#include "runtime/capture.hpp"
#include "runtime/group_state.hpp"
#include "runtime/sequencer.hpp"

namespace sharded::detail {
namespace {

region reachable(const place_group& group, std::string_view name, const void* data,
                 std::size_t count, std::size_t element_size, const origin& from) {
  const region all = untracked(static_cast<const std::byte*>(data),
                               checked_bytes(from.label, count, element_size));
  if (count != 0) {
    if (data == nullptr) {
      refuse(from.label, name, " is a null pointer, and must have ", count, " elements");
    }
    internals::state(group).backend().check_reach({all.data, all.bytes}, {}, from);
  }
  return all;
}

template <class Offset>
std::vector<std::int64_t> fetch_offsets(const stream& on, const region& offsets,
                                        const origin& from) {
  std::vector<Offset> host(offsets.bytes / sizeof(Offset));
  batch work(internals::group(on), from);
  work.copy(on, copy_kind::place_to_host, untracked(host.data(), host.size()), offsets);
  work.run(blocking::yes);
  if constexpr (std::same_as<Offset, std::int64_t>) {
    return host;
  } else {
    return {host.begin(), host.end()};
  }
}

void copy_slices(batch& work, const region& whole, const raw_array& to) {
  for (const extent& slice : to.extents()) {
    work.copy(slice.home(), copy_kind::place_to_place, slice.memory,
              whole.part(slice.begin * to.type().size, slice.memory.bytes));
  }
}

}  // namespace

template <std::signed_integral Offset>
std::unique_ptr<csr_state> import_csr(const place_group& group, const device_csr<Offset>& source,
                                      const any_stream& after, const csr_options& options,
                                      const origin& from) {
  if (source.rows > group.size() * max_sparse_index) {
    fail(error_code::too_large, from.label, source.rows, " rows are more than ", group.size(),
         " shards of ", max_sparse_index, " can hold; use more places");
  }
  const eager_scope scope(internals::state(group), from.label);
  const region offsets =
      reachable(group, "offsets", source.offsets, source.rows + 1, sizeof(Offset), from);
  const region colinds =
      reachable(group, "colinds", source.colinds, source.nnz, sizeof(std::int32_t), from);
  const region values =
      reachable(group, "values", source.values, source.nnz, source.value_type.size, from);

  const stream lead = group.stream(0, options.color);
  const auto producer = state_in(internals::state(group), after, from.label);
  {
    const sequencer order(internals::state(group), from.label,
                          {.used = {producer, internals::state(lead)}});
    internals::state(lead)->follow(producer);
  }
  // The host waits here, which puts every later copy after the caller's stream as well.
  std::vector<std::int64_t> host = fetch_offsets<Offset>(lead, offsets, from);
  check_csr_shape(from.label, source.rows, source.cols, host, source.nnz, source.nnz);

  auto matrix =
      make_csr_state(group, source.cols, std::move(host), source.value_type, options, from);
  batch work(internals::state(group), from);
  copy_slices(work, colinds, matrix->colinds());
  copy_slices(work, values, matrix->values());
  work.run(blocking::yes);
  for (std::size_t i = 0; i < matrix->shard_count(); ++i) {
    matrix->verify_columns(i, from);
  }
  matrix->learn_order(from);
  return matrix;
}

template std::unique_ptr<csr_state> import_csr(const place_group&, const device_csr<std::int32_t>&,
                                               const any_stream&, const csr_options&,
                                               const origin&);
template std::unique_ptr<csr_state> import_csr(const place_group&, const device_csr<std::int64_t>&,
                                               const any_stream&, const csr_options&,
                                               const origin&);

}  // namespace sharded::detail
