#include "results.hpp"

#include "outputs.hpp"
#include "world.hpp"

#include <sys/resource.h>

namespace sharded::cli {
namespace {

vector_summary summarize_in_turn(const place_group& group, const sharded_array<double>& result) {
  const std::vector<double> own = world::together([&] {
    std::vector<double> values = result.local().to_host();
    group.check();
    return values;
  });
  return world::relay<running_summary>([&](running_summary& so_far) { so_far.add(own); }).result();
}

std::size_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<std::size_t>(usage.ru_maxrss) * 1024;
}

process_site site_of(const place_group& group) {
  return {.local_rank = world::local_rank(),
          .backend = group.backend(),
          .device = group.place(0).device,
          .places = group.size()};
}

template <world::plain_bytes T>
std::vector<T> gather_if_several(const T& own) {
  return world::size() > 1 ? world::all_gather(own) : std::vector<T>();
}

}  // namespace

vector_summary deliver(const request& wanted, const place_group& group,
                       const sharded_array<double>& result, const progress_line& progress) {
  vector_summary summary = summarize_in_turn(group, result);
  const std::vector<double> whole = wanted.out ? result.gather_to_host() : std::vector<double>();
  world::on_root([&] { write_outputs(wanted, group, whole, progress); });
  return summary;
}

std::vector<process_site> gather_sites(const place_group& group) {
  return gather_if_several(site_of(group));
}

std::vector<process_record> gather_records(const request& wanted, const place_group& group,
                                           const placed_operands& placed) {
  const halo_summary halo = placed.matrix.halo();
  return gather_if_several(process_record{.site = site_of(group),
                                          .rows = placed.matrix.local_rows(),
                                          .nnz = placed.matrix.local_nnz(),
                                          .halo_received = halo.received,
                                          .halo_sent = halo.sent,
                                          .neighbors = halo.neighbors,
                                          .waiting_rows = halo.waiting_rows,
                                          .bytes_sent = halo.sent * wanted.columns * sizeof(double),
                                          .peak_memory = peak_resident_bytes(),
                                          .rebalanced = placed.rebalanced});
}

}  // namespace sharded::cli
