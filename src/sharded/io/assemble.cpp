#include <sharded/io/assemble.hpp>
#include <sharded/io/host_memory.hpp>

#include <algorithm>
#include <exception>
#include <mutex>
#include <numeric>
#include <span>
#include <vector>

namespace sharded::detail {
namespace {

template <sparse_value T>
struct ranked_entry {
  std::int32_t col;
  T value;
  std::size_t rank;
};

/// Stable, without the allocation that `std::stable_sort` would make for each row.
template <sparse_value T>
void sort_row(std::span<std::int32_t> columns, std::span<T> values,
              std::vector<ranked_entry<T>>& scratch) {
  static_assert(sizeof(ranked_entry<T>) <= sort_bytes<T>);
  scratch.resize(columns.size());
  for (std::size_t k = 0; k < columns.size(); ++k) {
    scratch[k] = {.col = columns[k], .value = values[k], .rank = k};
  }
  std::ranges::sort(scratch, [](const ranked_entry<T>& a, const ranked_entry<T>& b) {
    return a.col != b.col ? a.col < b.col : a.rank < b.rank;
  });
  for (std::size_t k = 0; k < columns.size(); ++k) {
    columns[k] = scratch[k].col;
    values[k] = scratch[k].value;
  }
}

/// A matrix of zeros. One thread must clear each vector, but all can take its page faults.
template <sparse_value T>
host_csr<T> zeroed(matrix_shape shape, std::size_t nnz, thread_team& team) {
  host_csr<T> matrix = with_room<T>(shape.rows, shape.cols, nnz);
  if (const std::size_t parts = team.members(); parts > 1) {
    team.for_each(parts, [&](std::size_t part) {
      populate_pages(matrix.values.data(), nnz * sizeof(T), part, parts);
      populate_pages(matrix.colinds.data(), nnz * sizeof(std::int32_t), part, parts);
      populate_pages(matrix.offsets.data(), shape.rows * sizeof(std::int64_t), part, parts);
    });
  }
  team.for_each(2, [&](std::size_t half) {
    if (half == 0) {
      matrix.values.resize(nnz);
    } else {
      matrix.colinds.resize(nnz);
      matrix.offsets.resize(shape.rows + 1);
    }
  });
  return matrix;
}

/// Builds each band where it would lie if no entry were repeated, and then closes the gaps.
template <sparse_value T>
class band_assembler {
 public:
  band_assembler(const triplets<T>& entries, host_csr<T>& matrix, std::string_view where)
      : entries_(&entries), matrix_(&matrix), where_(where), starts_(entries.bands()) {
    const std::span<const std::size_t> sizes = entries.band_sizes();
    std::exclusive_scan(sizes.begin(), sizes.end(), starts_.begin(), std::size_t{0});
  }

  void build(thread_team& team) {
    std::vector<std::exception_ptr> failures(starts_.size());
    team.for_each(starts_.size(), [&](std::size_t band) {
      try {
        group_by_row(band);
        merge_rows(band);
      } catch (const error&) {
        failures[band] = std::current_exception();
      }
    });
    for (const std::exception_ptr& failure : failures) {
      if (failure) {
        std::rethrow_exception(failure);
      }
    }
    close_gaps();
  }

 private:
  /// Longer rows are sorted one at a time, or memory would grow with the threads.
  static constexpr std::size_t long_row = std::size_t{1} << 15U;

  void close_gaps() {
    std::size_t kept = 0;
    for (std::size_t band = 0; band < starts_.size(); ++band) {
      const std::span<std::int64_t> ends = row_ends(band);
      if (const auto gap = static_cast<std::int64_t>(starts_[band] - kept); gap != 0) {
        const std::size_t span = static_cast<std::size_t>(ends.back()) - kept;
        const auto move_down = [&](auto all) {
          const auto part = all.subspan(kept, span);
          std::shift_left(part.begin(), part.end(), gap);
        };
        move_down(std::span(matrix_->colinds));
        move_down(std::span(matrix_->values));
        std::ranges::for_each(ends, [gap](std::int64_t& end) { end -= gap; });
      }
      kept = static_cast<std::size_t>(ends.back());
    }
    matrix_->colinds.resize(kept);
    matrix_->values.resize(kept);
  }

  [[nodiscard]] std::span<std::int64_t> row_ends(std::size_t band) const {
    const std::size_t first = band * entries_->band_rows();
    return std::span(matrix_->offsets)
        .subspan(first + 1, std::min(entries_->band_rows(), matrix_->rows - first));
  }

  /// A stable counting sort.
  void group_by_row(std::size_t band) const {
    const std::span columns(matrix_->colinds);
    const std::span values(matrix_->values);
    // Each row's slot holds its count, then its start, and once it is filled its end.
    const std::span<std::int64_t> slots = std::span(matrix_->offsets).subspan(1);
    entries_->for_each_in(
        band, [slots](const triplet<T>& entry) { ++slots[static_cast<std::size_t>(entry.row)]; });
    const std::span<std::int64_t> own = row_ends(band);
    std::exclusive_scan(own.begin(), own.end(), own.begin(),
                        static_cast<std::int64_t>(starts_[band]));
    entries_->for_each_in(band, [=](const triplet<T>& entry) {
      const auto at = static_cast<std::size_t>(slots[static_cast<std::size_t>(entry.row)]++);
      columns[at] = entry.col;
      values[at] = entry.value;
    });
  }

  void order_row(std::span<std::int32_t> columns, std::span<T> values,
                 std::vector<ranked_entry<T>>& scratch) {
    if (std::ranges::is_sorted(columns)) {
      return;
    }
    if (columns.size() <= long_row) {
      sort_row(columns, values, scratch);
    } else {
      const std::scoped_lock turn(long_row_mutex_);
      require_memory(where_,
                     concat("this matrix, with a row of ", columns.size(), " entries to sort,"),
                     assembly_bytes<T>(matrix_->rows, entries_->size()) +
                         static_cast<double>(columns.size() * sort_bytes<T>));
      std::vector<ranked_entry<T>> large;
      sort_row(columns, values, large);
    }
  }

  void merge_rows(std::size_t band) {
    const std::span columns(matrix_->colinds);
    const std::span values(matrix_->values);
    std::vector<ranked_entry<T>> scratch;
    std::size_t next = starts_[band];
    std::size_t kept = next;
    std::size_t row = band * entries_->band_rows();
    for (std::int64_t& row_end : row_ends(band)) {
      const auto end = static_cast<std::size_t>(row_end);
      order_row(columns.subspan(next, end - next), values.subspan(next, end - next), scratch);
      for (const std::size_t row_start = kept; next < end; ++next) {
        if (kept > row_start && columns[kept - 1] == columns[next]) {
          if (!add_repeat(values[kept - 1], values[next])) {
            reject_sum(where_, row, columns[next]);
          }
        } else {
          columns[kept] = columns[next];
          values[kept++] = values[next];
        }
      }
      row_end = static_cast<std::int64_t>(kept);
      ++row;
    }
  }

  const triplets<T>* entries_;
  host_csr<T>* matrix_;
  std::string_view where_;
  std::vector<std::size_t> starts_;
  std::mutex long_row_mutex_;
};

}  // namespace

void reject_sum(std::string_view where, std::size_t row, std::int32_t col) {
  fail(error_code::bad_input, where, "the entries at (", row + 1, ", ", col + 1,
       ") of the matrix declared here overflow when they are summed; scale the values down");
}

template <sparse_value T>
host_csr<T> assemble(matrix_shape shape, const triplets<T>& entries, thread_team& team,
                     std::string_view where) {
  host_csr<T> matrix = zeroed<T>(shape, entries.size(), team);
  band_assembler<T>(entries, matrix, where).build(team);
  return matrix;
}

template host_csr<float> assemble(matrix_shape, const triplets<float>&, thread_team&,
                                  std::string_view);
template host_csr<double> assemble(matrix_shape, const triplets<double>&, thread_team&,
                                   std::string_view);

}  // namespace sharded::detail
