#pragma once

#include <sharded/array/device_scalar.hpp>
#include <sharded/core/host_csr.hpp>

#include "sparse/row_table.hpp"
#include "sparse/row_team.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

// A row of a product or of a sum is a sum of *terms*, each a multiple of a row whose columns
// ascend. A team takes the terms one after another and spreads each over its lanes. So only finding
// the pattern needs atomics, and each entry's terms are added in order.
//
// The pattern is found twice, to count its columns and to write them. A short row is merged from
// its terms if they are few, and otherwise hashed in the team's fast memory. A long row takes a
// bitmap. No list of the terms' entries is ever stored.
namespace sharded::detail::teams {

struct merge_operands {
  matrix_rows left;
  matrix_rows right;
  bool is_sum;
};

/// The terms of one row.
class row_terms {
 public:
  SHARDED_FN row_terms(const merge_operands& operands, std::size_t row)
      : operands_(&operands), row_(row), own_(operands.left[row]) {}

  [[nodiscard]] SHARDED_FN std::uint32_t size() const {
    return operands_->is_sum ? 2 : own_.length;
  }
  /// Empty past the last.
  [[nodiscard]] SHARDED_FN sparse_row operator[](std::uint32_t t) const {
    if (t >= size()) {
      return {};
    }
    if (operands_->is_sum && t == 0) {
      return own_;
    }
    return operands_->right[operands_->is_sum ? row_ : static_cast<std::size_t>(own_.columns[t])];
  }
  /// What a term of a product is multiplied by.
  template <sparse_value T>
  [[nodiscard]] SHARDED_FN T factor(std::uint32_t t) const {
    return own_.value<T>(t);
  }

  /// All lanes call `visit(t, row)` for each term in order, for as long as it returns true. Each
  /// lane looks one of them up, so that those loads overlap.
  template <row_team Team, class Visit>
  SHARDED_FN void visit_in_order(const Team& team, const Visit& visit) const {
    for (std::uint32_t first = 0; first < size(); first += Team::lanes) {
      const sparse_row mine = (*this)[first + team.lane];
      for (unsigned k = 0; k < Team::lanes && first + k < size(); ++k) {
        if (!visit(first + k, team.shuffle(mine, k))) {
          return;
        }
      }
    }
  }

  /// `join` over `measure(row)` of all terms. It commutes, and `none` is its identity.
  template <row_team Team, class T, class Measure, class Join>
  [[nodiscard]] SHARDED_FN T reduce(const Team& team, T none, const Measure& measure,
                                    const Join& join) const {
    for (std::uint32_t t = team.lane; t < size(); t += Team::lanes) {
      none = join(none, measure((*this)[t]));
    }
    return join_lanes(team, none, join);
  }

 private:
  const merge_operands* operands_;
  std::size_t row_;
  sparse_row own_;
};

/// What a pass over the pattern writes, for the rows from `first_row`.
struct pattern_output {
  std::size_t first_row;
  /// Null in the second pass. A row that is longer than a team's capacity first gets the negative
  /// of a lower bound.
  std::int64_t* counts;
  const std::int32_t* offsets;  ///< These two are null in the first.
  std::int32_t* colinds;

  [[nodiscard]] SHARDED_FN std::uint32_t known_length(std::size_t i) const {
    return static_cast<std::uint32_t>(offsets[i + 1] - offsets[i]);
  }
};

/// An index is a row. It leaves those that are too long to the next job.
struct short_row_pattern {
  static constexpr unsigned least_lanes = 8;

  template <unsigned Capacity>
  struct fast_memory {
    std::int32_t table[2 * Capacity];
    std::int32_t found[Capacity];
  };

  merge_operands operands;
  pattern_output out;

  template <row_team Team>
  SHARDED_FN void operator()(const Team& team, std::size_t i,
                             fast_memory<Team::capacity>& memory) const {
    const row_terms terms(operands, out.first_row + i);
    const bool has_few_terms = terms.size() <= 2 * Team::lanes;
    if (out.counts != nullptr) {
      const std::int64_t count =
          has_few_terms ? merge(team, terms, nullptr) : count_columns(team, terms, memory);
      if (team.lane == 0) {
        out.counts[i] = count;
      }
    } else if (const std::uint32_t length = out.known_length(i); length <= Team::capacity) {
      std::int32_t* const sorted = out.colinds + out.offsets[i];
      if (has_few_terms) {
        merge(team, terms, sorted);
      } else {
        collect(team, terms, length, memory);
        team.sync();
        write_sorted(team, memory.found, length, sorted);
      }
    }
  }

 private:
  static constexpr std::int32_t past_the_end = max_sparse_index;

  /// The columns of a term that are still to be merged.
  struct term_cursor {
    const std::int32_t* next;
    std::uint32_t left;
    std::int32_t column = -1;

    SHARDED_FN void pass(std::int32_t merged) {
      if (column == merged) {
        column = left != 0 ? *next++ : past_the_end;
        --left;
      }
    }
  };

  /// Each lane holds two terms, and each step takes the least column of any. Returns the count as
  /// `pattern_output` wants it. `sorted` may be null.
  template <row_team Team>
  SHARDED_FN static std::int64_t merge(const Team& team, const row_terms& terms,
                                       std::int32_t* sorted) {
    const sparse_row low = terms[team.lane];
    const sparse_row high = terms[team.lane + Team::lanes];
    if (team.ballot(low.length > Team::capacity || high.length > Team::capacity) != 0) {
      return -static_cast<std::int64_t>(lengths_of(team, terms).longest);
    }
    term_cursor one{low.columns, low.length};
    term_cursor two{high.columns, high.length};
    std::int32_t least = -1;
    for (unsigned count = 0; count <= Team::capacity; count += Team::lanes) {
      // Each lane keeps one of these columns, so that they are stored together.
      std::int32_t kept = past_the_end;
      for (unsigned k = 0; k < Team::lanes && least != past_the_end; ++k) {
        one.pass(least);
        two.pass(least);
        least = team.least(one.column < two.column ? one.column : two.column);
        kept = k == team.lane ? least : kept;
      }
      if (sorted != nullptr && kept != past_the_end) {
        sorted[count + team.lane] = kept;
      }
      if (least == past_the_end) {
        const std::int64_t all = count + count_bits(team.ballot(kept != past_the_end));
        return all > Team::capacity ? -all : all;
      }
    }
    return -std::int64_t{Team::capacity + 1};
  }

  struct term_lengths {
    std::uint64_t total;
    std::uint64_t longest;
  };

  template <row_team Team>
  SHARDED_FN static term_lengths lengths_of(const Team& team, const row_terms& terms) {
    return terms.reduce(
        team, term_lengths{0, 0},
        [](const sparse_row& row) { return term_lengths{row.length, row.length}; },
        [](const term_lengths& a, const term_lengths& b) {
          return term_lengths{a.total + b.total, a.longest < b.longest ? b.longest : a.longest};
        });
  }

  template <row_team Team>
  SHARDED_FN static std::int64_t count_columns(const Team& team, const row_terms& terms,
                                               fast_memory<Team::capacity>& memory) {
    const term_lengths lengths = lengths_of(team, terms);
    if (lengths.longest > Team::capacity) {
      return -static_cast<std::int64_t>(lengths.longest);
    }
    const std::int64_t count = collect(team, terms, lengths.total, memory);
    return count > Team::capacity ? -count : count;
  }

  /// Lists the distinct columns, of which there are at most `most`, and returns their number. It
  /// gives up once that is past the capacity.
  template <row_team Team>
  SHARDED_FN static unsigned collect(const Team& team, const row_terms& terms, std::uint64_t most,
                                     fast_memory<Team::capacity>& memory) {
    constexpr std::int32_t empty = -1;
    unsigned bits = 1;
    while ((1U << bits) < 2 * most && (1U << bits) < 2 * Team::capacity) {
      ++bits;
    }
    for (unsigned slot = team.lane; slot < (1U << bits); slot += Team::lanes) {
      memory.table[slot] = empty;
    }
    team.sync();
    const auto insert = [&](std::int32_t column) {
      constexpr std::uint32_t golden_ratio = 0x9E3779B9U;
      unsigned slot = (static_cast<std::uint32_t>(column) * golden_ratio) >> (32 - bits);
      std::int32_t held = team.claim(&memory.table[slot], empty, column);
      while (held != empty && held != column) {
        slot = (slot + 1) & ((1U << bits) - 1);
        held = team.claim(&memory.table[slot], empty, column);
      }
      return held == empty;
    };
    unsigned count = 0;
    terms.visit_in_order(team, [&](std::uint32_t /*t*/, const sparse_row& row) {
      for (std::uint32_t first = 0; first < row.length && count <= Team::capacity;
           first += Team::lanes) {
        const std::uint32_t k = first + team.lane;
        const bool is_new = k < row.length && insert(row.columns[k]);
        const unsigned new_lanes = team.ballot(is_new);
        if (const unsigned at = count + count_bits(new_lanes & ((1U << team.lane) - 1));
            is_new && at < Team::capacity) {
          memory.found[at] = row.columns[k];
        }
        count += count_bits(new_lanes);
      }
      return count <= Team::capacity;
    });
    return count;
  }

  /// Each column goes to its rank, which needs no step that the lanes must take together.
  template <row_team Team>
  SHARDED_FN static void write_sorted(const Team& team, const std::int32_t* found,
                                      std::uint32_t length, std::int32_t* sorted) {
#if !defined(__CUDA_ARCH__)
    if (Team::lanes == 1 && length > 64) {
      std::sort(sorted, std::copy_n(found, length, sorted));
      return;
    }
#endif
    for (std::uint32_t k = team.lane; k < length; k += Team::lanes) {
      std::uint32_t rank = 0;
      for (std::uint32_t other = 0; other < length; ++other) {
        rank += found[other] < found[k] ? 1U : 0U;
      }
      sorted[rank] = found[k];
    }
  }
};

/// The rest of the rows. An index is a worker, which has a bitmap of its own and takes every so
/// many rows. The bitmap is a window that moves along the columns and skips those that no term has.
/// A summary with a bit for each of its words saves reading and clearing the empty ones.
struct bitmap_pattern {
  static constexpr unsigned least_lanes = short_row_pattern::least_lanes;

  template <unsigned Capacity>
  struct fast_memory {};

  static constexpr std::int64_t word_bits = 32;
  /// The columns under one word of the summary, and the words that they take with it.
  static constexpr std::int64_t group_columns = word_bits * word_bits;
  static constexpr std::size_t group_words = word_bits + 1;

  merge_operands operands;
  pattern_output out;
  std::size_t rows;
  std::size_t workers;
  std::uint32_t* bitmaps;  ///< For each worker the summary, and then the bitmap.
  std::size_t groups;      ///< Of each.

  template <row_team Team>
  SHARDED_FN void operator()(const Team& team, std::size_t worker,
                             fast_memory<Team::capacity>& /*memory*/) const {
    std::uint32_t* const summary = bitmaps + (worker * groups * group_words);
    const bool is_counting = out.counts != nullptr;
    std::size_t uncleared = groups * group_words;
    for (std::size_t first = worker; first < rows; first += workers * Team::lanes) {
      // Most rows are not long, so each lane looks at another.
      const std::size_t own = first + (team.lane * workers);
      const unsigned long_rows =
          team.ballot(own < rows &&
                      (is_counting ? out.counts[own] < 0 : out.known_length(own) > Team::capacity));
      for_each_bit(long_rows, 0, [&](std::int64_t lane) {
        const std::size_t i = first + (static_cast<std::size_t>(lane) * workers);
        for (std::size_t word = team.lane; word < uncleared; word += Team::lanes) {
          summary[word] = 0;
        }
        uncleared = 0;
        const std::int64_t count =
            list_columns(team, row_terms(operands, out.first_row + i), summary,
                         is_counting ? nullptr : out.colinds + out.offsets[i]);
        if (is_counting && team.lane == 0) {
          out.counts[i] = count;
        }
      });
    }
  }

 private:
  struct column_range {
    std::int64_t begin;
    std::int64_t end;
  };

  /// Calls `visit(first + k)` for each set bit k, in order.
  template <class Visit>
  SHARDED_FN static void for_each_bit(std::uint32_t bits, std::int64_t first, const Visit& visit) {
    for (; bits != 0; bits &= bits - 1) {
      visit(first + count_bits(~bits & (bits - 1)));
    }
  }

  /// Returns their number, and leaves the bitmap clear. `sorted` may be null.
  template <row_team Team>
  SHARDED_FN std::int64_t list_columns(const Team& team, const row_terms& terms,
                                       std::uint32_t* summary, std::int32_t* sorted) const {
    std::int64_t count = 0;
    for (column_range window = next_window(team, terms, 0); window.begin < window.end;
         window = next_window(team, terms, window.end)) {
      team.sync();
      mark_columns(team, terms, window, summary);
      team.sync();
      for (std::int64_t first = 0; window.begin + (first * group_columns) < window.end;
           first += Team::lanes) {
        count += take_group(team, summary, first + team.lane, window.begin,
                            sorted != nullptr ? sorted + count : nullptr);
      }
    }
    return count;
  }

  /// Each lane lists and clears one group, which may lie past the last. Returns the count of all
  /// lanes.
  template <row_team Team>
  SHARDED_FN unsigned take_group(const Team& team, std::uint32_t* summary, std::int64_t group,
                                 std::int64_t first_column, std::int32_t* sorted) const {
    std::uint32_t* const bitmap = summary + groups;
    const std::uint32_t marked = group < static_cast<std::int64_t>(groups) ? summary[group] : 0;
    if (team.ballot(marked != 0) == 0) {
      return 0;
    }
    unsigned own = 0;
    for_each_bit(marked, group * word_bits,
                 [&](std::int64_t word) { own += count_bits(bitmap[word]); });
    const unsigned through = sum_through_lane(team, own);
    unsigned at = through - own;
    for_each_bit(marked, group * word_bits, [&](std::int64_t word) {
      for_each_bit(sorted != nullptr ? bitmap[word] : 0, first_column + (word * word_bits),
                   [&](std::int64_t column) { sorted[at++] = static_cast<std::int32_t>(column); });
      bitmap[word] = 0;
      summary[group] = 0;
    });
    return team.shuffle(through, Team::lanes - 1);
  }

  /// From the least column of any term that is not before `from`. Empty if there is none.
  template <row_team Team>
  [[nodiscard]] SHARDED_FN column_range next_window(const Team& team, const row_terms& terms,
                                                    std::int64_t from) const {
    constexpr column_range none{max_sparse_index, 0};
    const column_range rest = terms.reduce(
        team, none,
        [from, none](const sparse_row& row) {
          const std::uint32_t k = row.lower_bound(from);
          return k < row.length
                     ? column_range{row.columns[k], std::int64_t{row.columns[row.length - 1]} + 1}
                     : none;
        },
        [](const column_range& a, const column_range& b) {
          return column_range{a.begin < b.begin ? a.begin : b.begin, a.end < b.end ? b.end : a.end};
        });
    const std::int64_t reach = rest.begin + (static_cast<std::int64_t>(groups) * group_columns);
    return {rest.begin, reach < rest.end ? reach : rest.end};
  }

  template <row_team Team>
  SHARDED_FN void mark_columns(const Team& team, const row_terms& terms, column_range window,
                               std::uint32_t* summary) const {
    std::uint32_t* const bitmap = summary + groups;
    terms.visit_in_order(team, [&](std::uint32_t /*t*/, const sparse_row& row) {
      for (std::uint32_t k = row.lower_bound(window.begin) + team.lane;
           k < row.length && row.columns[k] < window.end; k += Team::lanes) {
        const std::int64_t bit = row.columns[k] - window.begin;
        team.set_bits(&bitmap[bit / word_bits], 1U << (bit % word_bits));
        team.set_bits(&summary[bit / group_columns], 1U << (bit / word_bits % word_bits));
      }
      return true;
    });
  }
};

/// The values of a row whose pattern is known. An index is a row of one shard of the result.
template <sparse_value T>
struct merged_values {
  static constexpr unsigned least_lanes = 4;

  template <unsigned Capacity>
  struct fast_memory {
    T sums[Capacity];
    std::int32_t columns[Capacity];
  };

  merge_operands operands;
  coefficient_view<T> alpha;  ///< These two are for a sum.
  coefficient_view<T> beta;
  std::size_t first_row;
  const std::int32_t* offsets;
  const std::int32_t* colinds;
  T* values;

  template <row_team Team>
  SHARDED_FN void operator()(const Team& team, std::size_t i,
                             fast_memory<Team::capacity>& memory) const {
    const auto length = static_cast<std::uint32_t>(offsets[i + 1] - offsets[i]);
    const std::int32_t* const columns = colinds + offsets[i];
    T* const result = values + offsets[i];
    if constexpr (Team::lanes > 1) {
      if (length <= Team::capacity) {
        for (std::uint32_t k = team.lane; k < length; k += Team::lanes) {
          memory.columns[k] = columns[k];
        }
        add_terms(team, i, memory.columns, length, memory.sums,
                  [&](std::int32_t column) { return position_of(column, memory.columns, length); });
        for (std::uint32_t k = team.lane; k < length; k += Team::lanes) {
          result[k] = memory.sums[k];
        }
      } else {
        add_terms(team, i, columns, length, result,
                  [&](std::int32_t column) { return position_of(column, columns, length); });
      }
    } else {
      // One thread has the room to note each column's position under its low bits.
      const auto hint = [&](std::int32_t column) -> std::int32_t& {
        return memory.columns[static_cast<std::uint32_t>(column) % Team::capacity];
      };
      for (std::uint32_t k = 0; k < length; ++k) {
        hint(columns[k]) = static_cast<std::int32_t>(k);
      }
      add_terms(team, i, columns, length, result, [&](std::int32_t column) {
        const auto at = static_cast<std::uint32_t>(hint(column));
        return at < length && columns[at] == column ? at : position_of(column, columns, length);
      });
    }
  }

 private:
  template <row_team Team, std::invocable<std::int32_t> Find>
  SHARDED_FN void add_terms(const Team& team, std::size_t i, const std::int32_t* columns,
                            std::uint32_t length, T* sums, const Find& find) const {
    for (std::uint32_t k = team.lane; k < length; k += Team::lanes) {
      sums[k] = 0;
    }
    team.sync();
    const row_terms terms(operands, first_row + i);
    terms.visit_in_order(team, [&](std::uint32_t t, const sparse_row& row) {
      const T factor = operands.is_sum ? (t == 0 ? alpha : beta).get() : terms.factor<T>(t);
      for (std::uint32_t k = team.lane; k < row.length; k += Team::lanes) {
        const std::uint32_t at = find(row.columns[k]);
        if (length != 0 && columns[at] == row.columns[k]) {
          sums[at] = add_rounded(sums[at], multiply_rounded(factor, row.value<T>(k)));
        } else {
          report_edited_pattern();
        }
      }
      team.sync();
      return true;
    });
  }

  /// A search with no branch on the data, so that those of one term overlap.
  [[nodiscard]] SHARDED_FN static std::uint32_t position_of(std::int32_t column,
                                                            const std::int32_t* columns,
                                                            std::uint32_t length) {
    std::uint32_t at = 0;
    for (; length > 1; length -= length / 2) {
      at += columns[at + (length / 2)] <= column ? length / 2 : 0;
    }
    return at;
  }

  /// A GPU has no way to say it, and leaves the term out.
  SHARDED_FN static void report_edited_pattern() {
#if !defined(__CUDA_ARCH__)
    refuse("refresh",
           "the column indices of one of the matrices have been edited since the result "
           "was made; call drop_plans after editing them, and then make it again");
#endif
  }
};

}  // namespace sharded::detail::teams
