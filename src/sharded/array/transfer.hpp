#pragma once

#include <sharded/array/raw_array.hpp>
#include <sharded/places/batch.hpp>

#include <cstddef>
#include <functional>
#include <span>

// Copies into, out of and between arrays. Each refuses unequal lengths.
namespace sharded::detail {

struct process_link;

void copy_from_host(const raw_array& to, std::span<const std::byte> host, blocking mode,
                    const origin& from);
void copy_to_host(const raw_array& source, std::span<std::byte> host, blocking mode,
                  const origin& from);

/// Any two layouts. Refuses arrays that overlap, unless they are the very same elements.
void copy_between(const raw_array& source, const raw_array& to, blocking mode, const origin& from);

/// Gives the elements a new layout, with the same backing. Only enqueues.
void repartition(raw_array& source, const place_group& group, const shard_layout& layout,
                 const array_options& options, const origin& from);

/// A contiguous array with this layout in each process. Collective, as are the next two.
[[nodiscard]] raw_array allocate_distributed(const place_group& group, const process_link& link,
                                             const shard_layout& layout,
                                             const array_options& options, element_type type,
                                             const origin& from);
/// `whole` is ignored but on the root.
void scatter_from_host(const raw_array& to, std::span<const std::byte> whole, int root,
                       const origin& from);
/// On the root alone, `make_room` is called for the bytes of all elements.
void gather_to_host(const raw_array& source, const std::function<std::span<std::byte>()>& make_room,
                    int root, const origin& from);

/// Adds copies on `on` that fill one region from several.
void gather_into(batch& work, const stream& on, const region& whole, std::span<const region> parts);

}  // namespace sharded::detail
