#include <sharded/algorithm/sort.hpp>

#include "amg/row_kernels.hpp"
#include "amg/transfers.hpp"

#include <cmath>
#include <optional>
#include <utility>

namespace sharded::detail::multigrid {
namespace {

/// How the rows of a level are grouped.
struct block_shape {
  std::uint32_t block_size;
  std::size_t modes;

  [[nodiscard]] SHARDED_FN std::size_t node_of(std::size_t row) const {
    return block_size == 1 ? row : static_cast<std::uint32_t>(row) / block_size;
  }
};

block_shape shape_of(const level& fine) noexcept {
  return {static_cast<std::uint32_t>(fine.block_size), fine.mode_count};
}

/// The aggregates that a row reaches, in order, with what each would give it of the first mode.
class aggregate_list {  // NOLINT(*-member-init): all that is read is written first.
 public:
  static constexpr std::size_t capacity = 64;

  /// Returns false if it is full.
  SHARDED_FN bool add(std::int32_t aggregate, double share) {
    std::size_t at = 0;
    while (at < size_ && aggregates_[at] < aggregate) {
      ++at;
    }
    if (at == size_ || aggregates_[at] != aggregate) {
      if (size_ == capacity) {
        return false;
      }
      for (std::size_t k = size_++; k > at; --k) {
        aggregates_[k] = aggregates_[k - 1];
        shares_[k] = shares_[k - 1];
      }
      aggregates_[at] = aggregate;
      shares_[at] = 0;
    }
    shares_[at] += share;
    return true;
  }

  /// Visits those but `own` that have at least that part of the largest share.
  template <class Visit>
  SHARDED_FN void visit_large(std::int32_t own, double part, const Visit& visit) const {
    double largest = 0;
    for (std::size_t k = 0; k < size_; ++k) {
      largest = std::fmax(largest, std::fabs(shares_[k]));
    }
    for (std::size_t k = 0; k < size_; ++k) {
      if (aggregates_[k] != own && std::fabs(shares_[k]) >= part * largest) {
        visit(aggregates_[k]);
      }
    }
  }

 private:
  std::size_t size_ = 0;
  std::array<std::int32_t, capacity> aggregates_;
  std::array<double, capacity> shares_;
};

/// Counts the columns of a row of P, and lists its aggregates but the row's own. A row that reaches
/// too many, as a dense one does, keeps only its own.
struct choose_aggregates {
  block_shape shape;
  double step;
  double kept_part;
  index_range own_rows_only;

  SHARDED_FN void operator()(std::size_t i, const matrix_view& matrix, const std::int32_t* of_node,
                             const double* modes, const own_rows<std::int32_t>& others,
                             std::int64_t* counts) const {
    const bool is_ghost = i < own_rows_only.first || i >= own_rows_only.last;
    const std::int32_t own = is_ghost ? no_aggregate : of_node[shape.node_of(i)];
    counts[i] = own != no_aggregate ? static_cast<std::int64_t>(shape.modes) : 0;
    if (own == no_aggregate) {
      return;
    }
    aggregate_list reached;
    reached.add(own, modes[i * shape.modes]);
    const auto row = matrix[i];
    for (std::size_t k = 0; k < row.length; ++k) {
      const std::int32_t other = of_node[shape.node_of(row.column(k))];
      if (other != no_aggregate &&
          !reached.add(other, -step * row.values[k] * modes[row.column(k) * shape.modes])) {
        return;
      }
    }
    std::int32_t* const listed = others[i].values;
    std::size_t count = 0;
    reached.visit_large(own, kept_part, [&](std::int32_t other) { listed[count++] = other; });
    counts[i] = static_cast<std::int64_t>((count + 1) * shape.modes);
  }
};

struct write_columns : by_entries {
  block_shape shape;

  SHARDED_FN void operator()(std::size_t i, entry_lane lane, const new_pattern_view& pattern,
                             const std::int32_t* of_node,
                             const own_rows<const std::int32_t>& others) const {
    const auto width = static_cast<std::uint32_t>(shape.modes);
    const std::int32_t own = of_node[shape.node_of(i)];
    const std::int32_t* const listed = others[i].values;
    const auto row = pattern[i];
    for (std::uint32_t k = lane.first; k < row.length; k += lane.stride) {
      // The list ascends, and `own` is merged into it.
      const std::uint32_t nth = k / width;
      const bool is_before = k + width < row.length && listed[nth] < own;
      const bool is_after = nth != 0 && listed[nth - 1] > own;
      const std::int32_t aggregate = is_before || is_after ? listed[is_after ? nth - 1 : nth] : own;
      row.columns[k] =
          (aggregate * static_cast<std::int32_t>(width)) + static_cast<std::int32_t>(k % width);
    }
  }
};

struct write_row_of_entries : by_entries {
  SHARDED_FN void operator()(std::size_t i, entry_lane lane,
                             const own_rows<std::int32_t>& entries) const {
    const auto row = entries[i];
    for (std::size_t k = lane.first; k < row.length; k += lane.stride) {
      row.values[k] = static_cast<std::int32_t>(i);
    }
  }
};

struct entries_before_column {
  const std::int32_t* sorted;
  std::size_t count;

  SHARDED_FN std::int64_t operator()(std::size_t column) const {
    return static_cast<std::int64_t>(first_failing(std::size_t{0}, count, [&](std::size_t k) {
      return static_cast<std::size_t>(sorted[k]) < column;
    }));
  }
};

struct look_up_mirrored : by_entries {
  std::size_t shift;  ///< From a row to the same index among the matrix's columns.

  SHARDED_FN void operator()(std::size_t i, entry_lane lane, const own_rows<double>& transposed,
                             const matrix_rows& matrix) const {
    const auto row = transposed[i];
    for (std::size_t k = lane.first; k < row.length; k += lane.stride) {
      const sparse_row source = matrix[row.column(k)];
      row.values[k] = source.value_in_column<double>(i + shift);
    }
  }
};

/// Gives each entry of the transpose the greater pull of itself and its mirror.
struct keep_lower_value : by_entries {
  SHARDED_FN void operator()(std::size_t i, entry_lane lane, const matrix_view& matrix,
                             const own_rows<double>& transposed) const {
    const auto row = transposed[i];
    for (std::size_t k = lane.first; k < row.length; k += lane.stride) {
      row.values[k] = std::fmin(row.values[k], matrix[i].values[k]);
    }
  }
};

/// The triangle R of the QR factorization of an aggregate's modes, which is its block of the next
/// level's modes. It is the Cholesky factor of their Gram matrix. A mode that depends on the
/// earlier ones gets a row of zeros. The members are found, in order, in the aggregate's row of the
/// restrictor.
struct factor_modes {
  block_shape shape;
  std::size_t first_aggregate;  ///< As `of_node` numbers it.

  SHARDED_FN void operator()(std::size_t aggregate, const pattern_view& restrictor,
                             const std::int32_t* of_node, const double* modes,
                             double* coarse_modes) const {
    const std::size_t n = shape.modes;
    const auto for_each_member = [&, row = restrictor[aggregate * n]](const auto& visit) {
      for (std::size_t k = 0; k < row.length; ++k) {
        if (static_cast<std::size_t>(of_node[shape.node_of(row.column(k))]) ==
            first_aggregate + aggregate) {
          visit(modes + (row.column(k) * n));
        }
      }
    };
    double largest = 0;
    for_each_member([&](const double* of_row) {
      for (std::size_t a = 0; a < n; ++a) {
        largest = std::fmax(largest, std::fabs(of_row[a]));
      }
    });
    double* const triangle = coarse_modes + (aggregate * n * n);
    for (std::size_t at = 0; at < n * n; ++at) {
      triangle[at] = 0;
    }
    const double scale = largest != 0 ? 1 / largest : 0;
    for_each_member([&](const double* of_row) {
      for (std::size_t a = 0; a < n; ++a) {
        const double left = of_row[a] * scale;
        for (std::size_t b = a; b < n; ++b) {
          triangle[(a * n) + b] += left * (of_row[b] * scale);
        }
      }
    });
    factor(triangle, n);
    for (std::size_t at = 0; at < n * n; ++at) {
      triangle[at] *= largest;
    }
  }

  SHARDED_FN static void factor(double* triangle, std::size_t n) {
    constexpr double dependent = 1e-13;
    for (std::size_t a = 0; a < n; ++a) {
      double* const row = triangle + (a * n);
      const double whole = row[a];
      for (std::size_t earlier = 0; earlier < a; ++earlier) {
        for (std::size_t b = a; b < n; ++b) {
          row[b] -= triangle[(earlier * n) + a] * triangle[(earlier * n) + b];
        }
      }
      const double pivot = row[a] > dependent * whole ? std::sqrt(row[a]) : 0;
      for (std::size_t b = a; b < n; ++b) {
        row[b] = pivot != 0 ? row[b] / pivot : 0;
      }
    }
  }
};

/// A row of the tentative P is that of the modes times the inverse of its aggregate's triangle.
struct solve_for_tentative {
  block_shape shape;

  SHARDED_FN void operator()(std::size_t i, const std::int32_t* of_node, const double* modes,
                             const double* coarse_modes, double* tentative) const {
    const std::size_t n = shape.modes;
    const std::int32_t own = of_node[shape.node_of(i)];
    double* const row = tentative + (i * n);
    for (std::size_t b = 0; b < n; ++b) {
      row[b] = 0;
      if (own != no_aggregate) {
        const double* const column = coarse_modes + (static_cast<std::size_t>(own) * n * n) + b;
        double rest = modes[(i * n) + b];
        for (std::size_t a = 0; a < b; ++a) {
          rest -= row[a] * column[a * n];
        }
        row[b] = column[b * n] != 0 ? rest / column[b * n] : 0;
      }
    }
  }
};

/// A row of (I - step A) T. With one mode, what falls outside the pattern is spread over the rest,
/// so that the row still gives as much of that mode. With several, the row then stays that of T.
struct smooth_row {
  block_shape shape;
  double step;

  SHARDED_FN void operator()(std::size_t i, const matrix_view& matrix, const std::int32_t* of_node,
                             const double* tentative, const double* coarse_modes,
                             const own_rows<double>& prolongator) const {
    const auto out = prolongator[i];
    if (out.length == 0) {
      return;
    }
    const std::size_t n = shape.modes;
    // Returns false if the pattern has no room for that row of T.
    const auto add = [&](std::size_t j, std::size_t aggregate, double factor) {
      std::size_t at = 0;
      while (at < out.length && out.column(at) != aggregate * n) {
        at += n;
      }
      for (std::size_t m = 0; at < out.length && m < n; ++m) {
        out.values[at + m] += factor * tentative[(j * n) + m];
      }
      return at < out.length;
    };
    const auto start = [&] {
      for (std::size_t k = 0; k < out.length; ++k) {
        out.values[k] = 0;
      }
      add(i, static_cast<std::size_t>(of_node[shape.node_of(i)]), 1);
    };
    start();
    double lost = 0;
    const auto row = matrix[i];
    for (std::size_t k = 0; k < row.length; ++k) {
      const std::size_t j = row.column(k);
      const std::int32_t other = of_node[shape.node_of(j)];
      const double factor = -step * row.values[k];
      if (other != no_aggregate && !add(j, static_cast<std::size_t>(other), factor)) {
        if (n != 1) {
          start();
          return;
        }
        lost += factor * tentative[j] * coarse_modes[other];
      }
    }
    if (lost != 0) {
      spread(lost, out, coarse_modes);
    }
  }

  SHARDED_FN static void spread(double lost, const row_view<double, const std::int32_t>& out,
                                const double* coarse_modes) {
    double kept = 0;
    for (std::size_t k = 0; k < out.length; ++k) {
      kept += std::fabs(out.values[k]) * coarse_modes[out.column(k)];
    }
    for (std::size_t k = 0; kept != 0 && k < out.length; ++k) {
      out.values[k] += std::fabs(out.values[k]) * (lost / kept);
    }
  }
};

struct restrict_noise {
  SHARDED_FN void operator()(std::size_t i, const matrix_view& restrictor, const double* fine,
                             double* coarse) const {
    const auto row = restrictor[i];
    double sum = 0;
    for (std::size_t k = 0; k < row.length; ++k) {
      sum += row.values[k] * row.values[k] * fine[row.column(k)];
    }
    coarse[i] = sum;
  }
};

/// With flow, a long step would move P upstream and R downstream until they hardly overlap.
double smoothing_step(const level& fine) noexcept {
  return fine.is_symmetric ? 1.6 : 1.2;
}

csr_pattern transposed_pattern(const setup_call& call, const csr_pattern& pattern,
                               std::vector<std::size_t> boundaries) {
  const csr_state rows(pattern, element_type::of<std::int32_t>(), call.from);
  for_each_in(call, index_split(rows), write_row_of_entries{}, own_values<std::int32_t>(rows));
  auto columns = index_split(pattern.colinds.layout()).allocate<std::int32_t>(call);
  const raw_array& sorted = internals::raw(columns);
  copy_between(pattern.colinds, sorted, blocking::no, call.from);
  sort_by_key(call.group, columns, as_array<std::int32_t>(rows.values()));

  const csr_options options{.boundaries = std::move(boundaries), .color = pattern.color};
  const sharded_array<std::int64_t> offsets = allocate_offsets(call.group, pattern.cols, options);
  tabulate_from<std::int64_t>(
      {&sorted}, internals::raw(offsets),
      entries_before_column{first_element<std::int32_t>(sorted), sorted.size()}, call.from);
  const auto made = make_csr_state_on_places(*call.group, pattern.rows, offsets,
                                             element_type::of<std::byte>(), options, call.from);
  copy_between(rows.values(), made->colinds(), blocking::no, call.from);
  return made->indices();
}

/// The entries of the matrix's transpose that lie on a pattern, with zeros where it has none.
csr_state transpose_on(const setup_call& call, const csr_pattern& pattern, const csr_state& matrix,
                       std::size_t shift = 0) {
  csr_state transposed(pattern, element_type::of<double>(), call.from);
  for_each_in(call, index_split(transposed), look_up_mirrored{{}, shift}, own_values(transposed),
              any_row_of(call, matrix));
  return transposed;
}

/// The same for a level's matrix, on its own pattern.
csr_state mirrored_entries(const setup_call& call, const level& fine) {
  const local_matrix all = with_rows(call, fine.local(), fine.rows);
  return transpose_on(call, fine.matrix.indices(), all.entries,
                      all.columns.own().first - fine.rows.own().first);
}

}  // namespace

local_pattern prolongator_pattern(const setup_call& call, const level& fine,
                                  const aggregates& groups, double kept_part) {
  const index_split rows(fine.matrix);
  const choose_aggregates choose{shape_of(fine), smoothing_step(fine),
                                 fine.mode_count == 1 ? kept_part : 0, fine.rows.own()};
  // The pattern must serve R too, which reaches downstream where P reaches upstream.
  std::optional<csr_state> both_ways;
  if (!fine.is_symmetric) {
    both_ways = mirrored_entries(call, fine);
    for_each_in(call, rows, keep_lower_value{}, rows_of(fine.matrix),
                own_values(*both_ways, access_mode::update));
  }
  const csr_state others(fine.matrix.indices(), element_type::of<std::int32_t>(), call.from);
  csr_pattern made = pattern_from_counts(
      call, rows, groups.numbering.size() * fine.mode_count, fine.matrix.shape().color,
      [&](const sharded_array<std::int64_t>& counts) {
        for_each_in(call, rows, choose, rows_of(both_ways ? *both_ways : fine.matrix),
                    all_of(groups.of_node), all_of(fine.modes), own_values<std::int32_t>(others),
                    own_part(counts));
      });
  for_each_in(call, rows, write_columns{{}, shape_of(fine)},
              own_columns(without_values(call, made)), all_of(groups.of_node),
              rows_of<std::int32_t>(others));
  return {std::move(made), fine.rows, groups.numbering.widened(call, fine.mode_count)};
}

transfer_patterns add_restrictor(const setup_call& call, const level& fine,
                                 local_pattern prolongator, std::vector<std::size_t> boundaries) {
  const local_pattern transposed{
      transposed_pattern(call, prolongator.indices, std::move(boundaries)), prolongator.columns,
      prolongator.rows};
  return {std::move(prolongator), transposed.indices,
          pattern_of(join_transposes(call, without_values(call, transposed), fine.block_size))};
}

transfer_operators make_transfers(const setup_call& call, const level& fine,
                                  const aggregates& groups, const transfer_patterns& patterns) {
  const block_shape shape = shape_of(fine);
  const local_matrix members = without_values(call, patterns.restrictor);
  const index_map& reached = members.columns;
  const index_map& coarse_columns = patterns.prolongator.columns;
  const index_split rows(fine.matrix);
  const index_split coarse_rows(members.entries);
  sharded_array<double> modes = coarse_rows.allocate<double>(call, shape.modes);
  const sharded_array<std::int32_t> of_reached =
      carry_over(call, groups.global_of_node, fine.rows.in_blocks(call, fine.block_size),
                 reached.in_blocks(call, fine.block_size), rows);
  for_each_in(call, coarse_rows.in_blocks(shape.modes),
              factor_modes{shape, static_cast<std::size_t>(groups.numbering.on_host().first)},
              rows_of<std::byte>(members.entries), all_of(of_reached),
              all_of(carry_over(call, fine.modes, fine.rows, reached, rows, shape.modes)),
              own_part(modes));
  const sharded_array<double> triangles =
      carry_over(call, modes, members.rows, coarse_columns, coarse_rows, shape.modes);
  const sharded_array<double> tentative = rows.allocate<double>(call, shape.modes);
  for_each_in(call, rows, solve_for_tentative{shape}, all_of(groups.of_node), all_of(fine.modes),
              all_of(triangles), own_part(tentative));
  const auto smoothed_by = [&](const csr_state& matrix) {
    csr_state smoothed(patterns.prolongator.indices, element_type::of<double>(), call.from);
    for_each_in(call, rows, smooth_row{shape, smoothing_step(fine)}, rows_of(matrix),
                all_of(groups.of_node), all_of(tentative), all_of(triangles), own_values(smoothed));
    return smoothed;
  };
  csr_state prolongator = smoothed_by(fine.matrix);
  csr_state transposed =
      fine.is_symmetric
          ? transpose_on(call, patterns.transposed, prolongator)
          : transpose_on(call, patterns.transposed, smoothed_by(mirrored_entries(call, fine)));
  local_matrix restrictor =
      join_transposes(call, {std::move(transposed), coarse_columns, fine.rows}, fine.block_size);
  sharded_array<double> noise = coarse_rows.allocate<double>(call);
  for_each_in(call, coarse_rows, restrict_noise{}, rows_of(restrictor.entries),
              all_of(carry_over(call, fine.noise, fine.rows, reached, rows)), own_part(noise));
  return {{std::move(prolongator), fine.rows, coarse_columns},
          std::move(restrictor),
          std::move(modes),
          std::move(noise)};
}

}  // namespace sharded::detail::multigrid
