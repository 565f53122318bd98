#include <sharded/io/assemble.hpp>
#include <sharded/io/host_memory.hpp>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <exception>
#include <functional>
#include <mutex>
#include <numeric>
#include <span>
#include <vector>

namespace sharded::detail {
namespace {

/// Calls `work` with each index below `count`, and then throws what the lowest that failed threw.
void parallel_for(std::size_t count, std::size_t threads,
                  const std::function<void(std::size_t)>& work) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        failures[index] = std::current_exception();
      }
    }
  };
  if (threads == 1) {
    take_turns();
  } else {
    // With a task for each index, libgomp would find them too many and run all on this thread.
#pragma omp taskloop grainsize(1) shared(take_turns)
    for (std::size_t thread = 0; thread < threads; ++thread) {
      take_turns();
    }
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) {
      std::rethrow_exception(failure);
    }
  }
}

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
host_csr<T> zeroed(matrix_shape shape, std::size_t nnz, std::size_t threads) {
  host_csr<T> matrix = with_room<T>(shape.rows, shape.cols, nnz);
  if (threads > 1) {
    parallel_for(threads, threads, [&](std::size_t part) {
      populate_pages(matrix.values.data(), nnz * sizeof(T), part, threads);
      populate_pages(matrix.colinds.data(), nnz * sizeof(std::int32_t), part, threads);
      populate_pages(matrix.offsets.data(), shape.rows * sizeof(std::int64_t), part, threads);
    });
  }
  parallel_for(2, threads, [&](std::size_t half) {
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

  void build(std::size_t threads) {
    parallel_for(starts_.size(), threads, [this](std::size_t band) {
      group_by_row(band);
      merge_rows(band);
    });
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

  void add_repeat(T& sum, T value, std::size_t row, std::int32_t col) const {
    const bool finite = std::isfinite(sum) && std::isfinite(value);
    sum += value;
    if (finite && !std::isfinite(sum)) {
      fail(error_code::bad_input, where_, "the entries at (", row + 1, ", ", col + 1,
           ") of the matrix declared here overflow when they are summed; scale the values down");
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
          add_repeat(values[kept - 1], values[next], row, columns[next]);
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

template <sparse_value T>
host_csr<T> assemble(matrix_shape shape, const triplets<T>& entries, std::size_t threads,
                     std::string_view where) {
  host_csr<T> matrix = zeroed<T>(shape, entries.size(), threads);
  band_assembler<T>(entries, matrix, where).build(threads);
  return matrix;
}

template host_csr<float> assemble(matrix_shape, const triplets<float>&, std::size_t,
                                  std::string_view);
template host_csr<double> assemble(matrix_shape, const triplets<double>&, std::size_t,
                                   std::string_view);

}  // namespace sharded::detail
