#include <sharded/algorithm/min_max.hpp>

#include "amg/dense_inverse.hpp"
#include "amg/row_kernels.hpp"
#include "sparse/row_team.hpp"

#include <cmath>
#include <utility>

// The working matrix is the transpose, by rows. Each row ends with two more numbers: its noise, and
// the noise of its pivot, which is negative until the row has been one.
namespace sharded::detail::multigrid {
namespace {

constexpr std::size_t extra_columns = 2;

struct fill_in_dense {
  std::size_t n;

  SHARDED_FN void operator()(std::size_t at, const matrix_rows& matrix, const double* noise,
                             double* dense) const {
    const std::size_t i = at / (n + extra_columns);
    const std::size_t j = at % (n + extra_columns);
    const double extra = j == n ? noise[i] : -1;
    dense[at] = j < n ? matrix[j].value_in_column<double>(i) : extra;
  }
};

/// One step. A team writes a row, and each finds the pivot for itself.
struct eliminate {
  static constexpr unsigned least_lanes = 8;

  template <unsigned Capacity>
  struct fast_memory {};

  std::size_t n;
  double rounding;
  const double* before;
  double* after;

  template <teams::row_team Team>
  SHARDED_FN void operator()(const Team& team, std::size_t i,
                             fast_memory<Team::capacity>& /*memory*/) const {
    const auto [size, k] = find_pivot(team);
    const double* const pivots = row(k);
    const double* const own = row(i);
    double* const out = after + (i * (n + extra_columns));
    const bool is_noise = size <= rounding;
    const double inverse = is_noise ? 1 : 1 / pivots[k];
    const double factor = own[k] * inverse;
    for (std::size_t j = team.lane; j < n; j += Team::lanes) {
      const double other = i == k ? pivots[j] * inverse : own[j] - (factor * pivots[j]);
      const double in_pivot_column = i == k ? inverse : -factor;
      out[j] = j == k ? in_pivot_column : other;
    }
    if (team.lane == 0) {
      const double of_pivot = is_noise ? 0 : 1 / size;
      out[n] = own[n] + (factor * factor * pivots[n]);
      out[n + 1] = i == k ? of_pivot : own[n + 1];
    }
  }

  struct pivot {
    double size;  ///< Over its noise.
    std::size_t index;
  };

  [[nodiscard]] SHARDED_FN const double* row(std::size_t i) const {
    return before + (i * (n + extra_columns));
  }

  /// The largest that is left, or the first of those.
  template <teams::row_team Team>
  [[nodiscard]] SHARDED_FN pivot find_pivot(const Team& team) const {
    const auto better = [](const pivot& a, const pivot& b) {
      return a.size > b.size || (a.size == b.size && a.index < b.index) ? a : b;
    };
    pivot best{-1, 0};
    for (std::size_t k = team.lane; k < n; k += Team::lanes) {
      if (row(k)[n + 1] < 0) {
        best = better(best, {std::fmax(std::fabs(row(k)[k]) / row(k)[n], 0.0), k});
      }
    }
    return teams::join_lanes(team, best, better);
  }
};

struct take_inverse {
  std::size_t n;

  SHARDED_FN void operator()(std::size_t i, const double* dense, double* entries,
                             double* noise) const {
    const double* const row = dense + (i * (n + extra_columns));
    for (std::size_t j = 0; j < n; ++j) {
      entries[(i * n) + j] = row[j];
    }
    noise[i] = row[n + 1];
  }
};

}  // namespace

dense_inverse invert(const setup_call& call, const level& last, double rounding) {
  const std::size_t n = last.matrix.shape().rows;
  const index_split rows = index_split(last.matrix).resized(n, 1);
  const index_split all = rows.resized(n * (n + extra_columns), 1);
  const std::array dense{all.allocate<double>(call), all.allocate<double>(call)};
  for_each_in(call, all, fill_in_dense{n}, any_row_of(call, last.matrix), all_of(last.noise),
              own_part(dense[0]));
  for (std::size_t done = 0; done < n; ++done) {
    const region& before = internals::raw(dense[done % 2]).at(0).memory;
    const region& after = internals::raw(dense[1 - (done % 2)]).at(0).memory;
    const eliminate job{n, rounding, before.as<const double>(), after.as<double>()};
    batch work(internals::state(*call.group), call.from);
    work.add(rows.shards().front().home,
             make_entries(teams::for_each_with_team<eliminate>{n, n, n * n / 8, job}))
        .reads(before)
        .writes(after);
    work.run(blocking::no);
  }
  sharded_array<double> entries = rows.allocate<double>(call, n);
  const sharded_array<double> noise = rows.allocate<double>(call);
  for_each_in(call, rows, take_inverse{n}, all_of(dense[n % 2]), own_part(entries),
              own_part(noise));
  return {std::move(entries), n != 0 ? max(call.group, noise) : 0};
}

}  // namespace sharded::detail::multigrid
