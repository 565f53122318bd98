#include "mpi/split_rows.hpp"

#include <sharded/detail/core/checks.hpp>

#include "core/element_types.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

namespace sharded::detail {
namespace {

void check_fits(std::size_t count, std::string_view what, std::string_view call) {
  if (count > max_sparse_index) {
    fail(error_code::too_large, call, count, what, " are more than the limit of ", max_sparse_index,
         " for one process; use more processes");
  }
}

template <class Index>
void make_set(std::vector<Index>& indices) {
  std::ranges::sort(indices);
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
  indices.shrink_to_fit();
}

template <class Index>
std::size_t position_in(std::span<const Index> set, Index member) noexcept {
  return static_cast<std::size_t>(std::ranges::lower_bound(set, member) - set.begin());
}

template <sparse_value T>
class row_splitter {
 public:
  row_splitter(const row_block<T>& rows, const column_range& owned) noexcept
      : rows_(&rows), owned_(owned) {}

  [[nodiscard]] split_rows<T> run(std::string_view call) && {
    find_waiting_rows();
    find_columns();
    out_.interior.rows = rows_->rows();
    out_.interior.cols = owned_.size;
    out_.waiting.rows = out_.waiting_rows.size();
    out_.waiting.cols = out_.own_columns.size() + out_.remote_columns.size();
    check_fits(out_.waiting.cols, " columns in use", call);
    copy_entries();
    return std::move(out_);
  }

 private:
  template <class Entry>
  [[nodiscard]] std::span<const Entry> of_row(const std::vector<Entry>& entries,
                                              std::size_t row) const noexcept {
    return {entries.begin() + rows_->offsets[row], entries.begin() + rows_->offsets[row + 1]};
  }

  /// Its number among the process's own, if it is one.
  [[nodiscard]] std::optional<std::int32_t> own(std::int64_t column) const noexcept {
    const std::size_t index = static_cast<std::size_t>(column) - owned_.first;
    return index < owned_.size ? std::optional(static_cast<std::int32_t>(index)) : std::nullopt;
  }

  /// The own columns that come first, so as to lie on the diagonal.
  [[nodiscard]] std::span<const std::int32_t> leading() const noexcept {
    return std::span(out_.waiting_rows).first(owned_.matches_rows ? out_.waiting_rows.size() : 0);
  }

  void find_waiting_rows() {
    for (std::size_t row = 0; row < rows_->rows(); ++row) {
      const std::span<const std::int64_t> columns = of_row(rows_->colinds, row);
      if (!std::ranges::all_of(columns, [this](std::int64_t c) { return own(c).has_value(); })) {
        out_.waiting_rows.push_back(static_cast<std::int32_t>(row));
        waiting_entries_ += columns.size();
      }
    }
  }

  void find_columns() {
    for (const std::int32_t row : out_.waiting_rows) {
      for (const std::int64_t column : of_row(rows_->colinds, static_cast<std::size_t>(row))) {
        if (const std::optional<std::int32_t> index = own(column); !index) {
          out_.remote_columns.push_back(column);
        } else if (!std::ranges::binary_search(leading(), *index)) {
          out_.own_columns.push_back(*index);
        }
      }
    }
    make_set(out_.remote_columns);
    make_set(out_.own_columns);
    out_.own_columns.insert(out_.own_columns.begin(), leading().begin(), leading().end());
  }

  [[nodiscard]] std::size_t waiting_column(std::int64_t column) const noexcept {
    const std::optional<std::int32_t> index = own(column);
    if (!index) {
      return out_.own_columns.size() + position_in<std::int64_t>(out_.remote_columns, column);
    }
    const std::span<const std::int32_t> first = leading();
    const std::size_t early = position_in(first, *index);
    return early < first.size() && first[early] == *index
               ? early
               : first.size() + position_in<std::int32_t>(
                                    std::span(out_.own_columns).subspan(first.size()), *index);
  }

  void copy_entries() {
    const auto reserve = [](host_csr<T>& matrix, std::size_t entries) {
      matrix.offsets.reserve(matrix.rows + 1);
      matrix.colinds.reserve(entries);
      matrix.values.reserve(entries);
    };
    reserve(out_.interior, rows_->nnz() - waiting_entries_);
    reserve(out_.waiting, waiting_entries_);
    auto next_waiting = out_.waiting_rows.begin();
    for (std::size_t row = 0; row < rows_->rows(); ++row) {
      const bool waits =
          next_waiting != out_.waiting_rows.end() && std::cmp_equal(*next_waiting, row);
      host_csr<T>& matrix = waits ? out_.waiting : out_.interior;
      for (const std::int64_t column : of_row(rows_->colinds, row)) {
        matrix.colinds.push_back(static_cast<std::int32_t>(
            waits ? waiting_column(column) : static_cast<std::size_t>(column) - owned_.first));
      }
      const std::span<const T> values = of_row(rows_->values, row);
      matrix.values.insert(matrix.values.end(), values.begin(), values.end());
      out_.interior.offsets.push_back(static_cast<std::int64_t>(out_.interior.nnz()));
      if (waits) {
        out_.waiting.offsets.push_back(static_cast<std::int64_t>(out_.waiting.nnz()));
        ++next_waiting;
      }
    }
  }

  const row_block<T>* rows_;
  column_range owned_;
  std::size_t waiting_entries_ = 0;
  split_rows<T> out_;
};

}  // namespace

template <sparse_value T>
split_rows<T> split_by_need(const row_block<T>& rows, const column_range& owned,
                            std::string_view call) {
  check_fits(rows.rows(), " rows", call);
  check_fits(owned.size, " own columns", call);
  return row_splitter<T>(rows, owned).run(call);
}

SHARDED_INSTANTIATE(REAL, split_by_need);

}  // namespace sharded::detail
