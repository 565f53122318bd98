// The summary of a result vector, and the records of the processes that computed it.

#include "results.hpp"

#include "outputs.hpp"
#include "world.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

namespace sharded::cli {
namespace {

std::uint64_t hashed(std::uint64_t hash, double value) {
  constexpr std::uint64_t canonical_nan = 0x7FF8000000000000U;
  const std::uint64_t bits =
      std::isnan(value) ? canonical_nan : std::bit_cast<std::uint64_t>(value);
  for (unsigned shift = 0; shift < 64; shift += 8) {
    hash = (hash ^ ((bits >> shift) & 0xFFU)) * 0x100000001B3U;
  }
  return hash;
}

/// The sign of a NaN means nothing, and would be printed.
double unsigned_if_nan(double value) {
  return std::isnan(value) ? std::abs(value) : value;
}

/// Summarizes a vector piece by piece. It is plain bytes, so one process can hand it to the next.
/// The sum and the norm overflow or underflow only if their exact values do.
class running_summary {
 public:
  void add(std::span<const double> values) {
    static_assert(
        std::numeric_limits<wide>::max_exponent > 4 * std::numeric_limits<double>::max_exponent,
        "sums of squares of doubles must fit");
    for (const double value : values) {
      if (std::isfinite(value)) {
        const auto widened = static_cast<wide>(value);
        sum_.add(widened);
        squares_.add(widened * widened);
      } else {
        nonfinite_sum_ += value;
        nonfinite_norm_ += std::abs(value);
      }
      hash_ = hashed(hash_, value);
    }
  }

  [[nodiscard]] vector_summary result() const {
    const bool finite = nonfinite_norm_ == 0;
    return {.sum = finite ? static_cast<double>(sum_.total()) : unsigned_if_nan(nonfinite_sum_),
            .norm2 = finite ? static_cast<double>(std::sqrt(squares_.total())) : nonfinite_norm_,
            .digest = fmt::format("{:016x}", hash_)};
  }

 private:
  using wide = long double;

  /// Neumaier's sum: what each addition rounds away is added up apart.
  struct compensated_sum {
    wide sum = 0;
    wide lost = 0;

    void add(wide value) {
      const wide next = sum + value;
      lost += std::abs(sum) >= std::abs(value) ? (sum - next) + value : (value - next) + sum;
      sum = next;
    }
    [[nodiscard]] wide total() const { return sum + lost; }
  };

  compensated_sum sum_;
  compensated_sum squares_;
  // Infinities would turn the compensation into NaN, so they are summed apart.
  double nonfinite_sum_ = 0;
  double nonfinite_norm_ = 0;
  std::uint64_t hash_ = 0xCBF29CE484222325U;
};

vector_summary summarize(const place_group& group, const sharded_array<double>& result) {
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

process_location location_of(const place_group& group) {
  return {.local_rank = world::local_rank(),
          .backend = group.backend(),
          .device = group.place(0).device,
          .places = group.size()};
}

template <world::trivial_value T>
std::vector<T> gather_if_several(const T& own) {
  return world::size() > 1 ? world::all_gather(own) : std::vector<T>();
}

}  // namespace

vector_summary write_and_summarize(const request& wanted, const place_group& group,
                                   const sharded_array<double>& result,
                                   const progress_line& progress) {
  vector_summary summary = summarize(group, result);
  const std::vector<double> whole = wanted.out ? result.gather_to_host() : std::vector<double>();
  world::on_root([&] { write_outputs(wanted, group, whole, progress); });
  return summary;
}

std::vector<process_location> gather_locations(const place_group& group) {
  return gather_if_several(location_of(group));
}

std::vector<process_record> gather_records(const request& wanted, const place_group& group,
                                           const placed_operands& placed) {
  const halo_summary halo = placed.matrix.halo();
  return gather_if_several(process_record{.location = location_of(group),
                                          .rows = placed.matrix.local_rows(),
                                          .nnz = placed.matrix.local_nnz(),
                                          .halo_received = halo.received,
                                          .halo_sent = halo.sent,
                                          .neighbors = halo.neighbors,
                                          .waiting_rows = halo.waiting_rows,
                                          .bytes_sent = halo.sent * wanted.columns * sizeof(double),
                                          .peak_memory = peak_resident_bytes(),
                                          .rebalanced = placed.rebalanced,
                                          .transport = placed.transport});
}

}  // namespace sharded::cli
