#include "results.hpp"

#include "../outputs.hpp"
#include "world.hpp"

#include <sys/resource.h>

namespace sharded::cli {
namespace {

vector_summary summarize_in_turn(const process& self, const distributed_vector<double>& result) {
  const std::vector<double> own = world::together([&] {
    std::vector<double> values = result.local().to_host();
    self.group.check();
    return values;
  });
  return world::relay<running_summary>([&](running_summary& so_far) { so_far.add(own); }).result();
}

std::size_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<std::size_t>(usage.ru_maxrss) * 1024;
}

}  // namespace

process_site site_of(const process& self) {
  return {.local_rank = self.local_rank,
          .backend = self.group.backend(),
          .device = self.group.place(0).device,
          .places = self.group.size()};
}

vector_summary deliver(const process& self, const distributed_vector<double>& result,
                       const progress_line& progress) {
  vector_summary summary = summarize_in_turn(self, result);
  const std::vector<double> whole =
      self.wanted.out ? result.gather_to_host() : std::vector<double>();
  world::on_root([&] { write_outputs(self.wanted, self.group, whole, progress); });
  return summary;
}

std::vector<process_record> gather_records(const process& self, const placed_share& placed) {
  const halo_summary halo = placed.matrix.halo();
  return world::gather(
      process_record{.site = site_of(self),
                     .rows = placed.matrix.local_rows(),
                     .nnz = placed.matrix.local_nnz(),
                     .halo_received = halo.received,
                     .halo_sent = halo.sent,
                     .neighbors = halo.neighbors,
                     .waiting_rows = halo.waiting_rows,
                     .bytes_sent = halo.sent * self.wanted.columns * sizeof(double),
                     .peak_memory = peak_resident_bytes(),
                     .rebalanced = placed.rebalanced});
}

}  // namespace sharded::cli
