#include <sharded/engine/scan.hpp>

#include <ranges>
#include <vector>

// Only the device knows whether anything comes before a rank. So that there is always a carry, an
// inclusive scan takes the rank's first element into it, and scans the others from there.
namespace sharded::detail {
namespace {

/// One rank's scan. A level totals its tiles, and the next level scans those totals.
class rank_scan {
 public:
  /// Allocates all that it needs. There is at least one element.
  rank_scan(const workplace& at, const region& in, const region& out, scan_kind kind,
            element_type type, const scan_kernels& kernels)
      : on_(at.on), element_bytes_(type.size), kernels_(&kernels) {
    const std::size_t taken = kind == scan_kind::inclusive ? type.size : 0;
    first_in_ = in.part(0, taken);
    first_out_ = out.part(0, taken);
    level next{in.part(taken, in.bytes - taken), out.part(taken, out.bytes - taken), kind, 1};
    for (bool more = true; more;) {
      const std::size_t tiles = whole_tiles(next);
      next.carries = at.allocate(next.given + tiles, type);
      levels_.push_back(next);
      next = {next.carries.memory, next.carries.memory, scan_kind::inclusive, 0};
      more = tiles != 0;
    }
  }

  /// `earlier` holds the totals of the ranks before this one.
  void enqueue(batch& work, const region& earlier, const total_kernels& totals) const {
    const region carry = levels_.front().carries.memory.part(0, element_bytes_);
    const bool takes_first = first_in_.bytes != 0;
    work.add(on_, totals.prefix({.totals = earlier.data,
                                 .count = earlier.bytes / totals.total.size,
                                 .next = takes_first ? first_in_.data : nullptr,
                                 .out = carry.data,
                                 .copy = takes_first ? first_out_.data : nullptr}))
        .reads(earlier)
        .reads(first_in_)
        .writes(carry)
        .writes(first_out_);
    work.run(blocking::no);
    for (const level& up : std::span(levels_).first(levels_.size() - 1)) {
      const std::size_t tiles = whole_tiles(up);
      const region own = up.carries.memory.part(up.given * element_bytes_, tiles * element_bytes_);
      work.add(on_, kernels_->total(up.in.data, own.data, tiles)).reads(up.in).writes(own);
      work.run(blocking::no);
    }
    for (const level& down : std::views::reverse(levels_)) {
      if (down.in.bytes != 0) {
        work.add(on_, kernels_->scan({.in = down.in.data,
                                      .out = down.out.data,
                                      .count = down.in.bytes / element_bytes_,
                                      .first_tile = down.given,
                                      .carries = down.carries.memory.data,
                                      .kind = down.kind}))
            .reads(down.in)
            .reads(down.carries.memory)
            .writes(down.out);
        work.run(blocking::no);
      }
    }
  }

 private:
  struct level {
    region in;
    region out;
    scan_kind kind;
    std::size_t given;  ///< 1 if the carries start with one from the ranks before, as if a tile's.
    lease carries{};
  };

  [[nodiscard]] std::size_t whole_tiles(const level& of) const noexcept {
    return of.in.bytes / element_bytes_ / kernels_->tile;
  }

  stream on_;
  std::size_t element_bytes_;
  const scan_kernels* kernels_;
  region first_in_;
  region first_out_;
  std::vector<level> levels_;
};

}  // namespace

void scan_ranks(const team& ranks, std::span<const region> inputs, std::span<const region> outputs,
                scan_kind kind, const total_kernels& totals, const scan_kernels& tiles) {
  ranks.check_apart(inputs, outputs);
  const std::vector<lease> tables = enqueue_totals(ranks, inputs, totals);
  std::vector<std::pair<rank_scan, region>> scans;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (const auto& [rank, at] = ranks.members[i]; inputs[i].bytes != 0) {
      scans.emplace_back(rank_scan(at, inputs[i], outputs[i], kind, totals.value, tiles),
                         tables[i].memory.part(0, rank * totals.total.size));
    }
  }
  ranks.all_gather(tables);
  batch work(ranks.group(), ranks.site);
  for (const auto& [scan, earlier] : scans) {
    scan.enqueue(work, earlier, totals);
  }
}

}  // namespace sharded::detail
