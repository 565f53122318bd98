#include <sharded/core/fail.hpp>
#include <sharded/kernels/entries.hpp>
#include <sharded/kernels/sorted_runs.hpp>
#include <sharded/places/eager_scope.hpp>
#include <sharded/sparse/bound_operand.hpp>
#include <sharded/sparse/native/row_sum.hpp>
#include <sharded/sparse/rows.hpp>

#include <cmath>

namespace sharded {
namespace detail {
namespace {

/// A shard's part of the vector.
template <class T>
struct spaced {
  T* data;
  std::size_t stride;

  SHARDED_FN T& operator[](std::size_t i) const { return data[i * stride]; }
};

template <class T>
struct find_diagonal {
  native::csr_view<T> matrix;
  std::size_t first_row;
  spaced<T> out;

  SHARDED_FN void operator()(std::size_t row) const {
    T sum = 0;
    for (std::int32_t k = matrix.offsets[row]; k < matrix.offsets[row + 1]; ++k) {
      if (static_cast<std::size_t>(matrix.colinds[k]) == first_row + row) {
        sum = add_rounded(sum, matrix.values[k]);
      }
    }
    out[row] = sum;
  }
};

template <class T>
struct norm_terms {
  const T* values;
  norm_kind kind;

  SHARDED_FN T operator()(std::size_t k) const noexcept {
    return kind == norm_kind::two ? multiply_rounded(values[k], values[k]) : std::abs(values[k]);
  }
  [[nodiscard]] SHARDED_FN norm_terms from(std::size_t k) const noexcept {
    return {values + k, kind};
  }
};

template <class T>
struct find_norm {
  native::csr_view<T> matrix;
  norm_kind kind;
  spaced<T> out;

  SHARDED_FN void operator()(std::size_t row) const {
    if (kind != norm_kind::infinity) {
      const T sum = native::row_sum(norm_terms<T>{matrix.values, kind}, matrix.offsets, row);
      out[row] = kind == norm_kind::two ? std::sqrt(sum) : sum;
      return;
    }
    T largest = 0;
    for (std::int32_t k = matrix.offsets[row]; k < matrix.offsets[row + 1]; ++k) {
      const T magnitude = std::abs(matrix.values[k]);
      largest = magnitude > largest || std::isnan(magnitude) ? magnitude : largest;
    }
    out[row] = largest;
  }
};

/// One entry at a time, so that a long row costs no more than many short ones.
template <class T>
struct scale_entry {
  native::csr_view<T> matrix;
  T* values;
  coverage by;
  spaced<const T> factors;

  SHARDED_FN void operator()(std::size_t k) const {
    const std::size_t index =
        by == coverage::all_columns
            ? static_cast<std::size_t>(matrix.colinds[k])
            : first_failing(std::size_t{0}, matrix.rows, [this, k](std::size_t row) {
                return static_cast<std::size_t>(matrix.offsets[row + 1]) <= k;
              });
    values[k] = multiply_rounded(values[k], factors[index]);
  }
};

/// Runs `make_body(shard, its part of out)` for each row.
template <sparse_value T, class MakeBody>
void write_for_rows(const place_group& group, const csr_state& matrix, const dense_operand& operand,
                    const MakeBody& make_body, blocking mode, const origin& from) {
  group_state& state = matrix.checked_group(group, from.label);
  const eager_scope scope(state, from.label, mode);
  batch work(state, from);
  bound_operand out(matrix, operand, {"out", coverage::own_rows, access_mode::write}, from);
  for (std::size_t i = 0; i < matrix.shard_count(); ++i) {
    if (const shard_matrix shard = matrix.shard(i); shard.rows != 0) {
      out.bind(i);
      const spaced<T> part{out.data<T>(i), out.stride(i)};
      out.declare(matrix.add_step(work, i, access_mode::read)
                      .runs(make_index_entries(shard.rows, make_body(shard, part))),
                  i);
    }
  }
  if (out.is_staged()) {
    check_streams(state, from.label, out.whole());
  }
  work.run(mode);
  out.stage_out(work);
  work.run(mode);
}

void verify_edited_columns(group_state& group, const csr_state& matrix, const origin& from) {
  for (std::size_t i = 0; i < matrix.shard_count(); ++i) {
    if (!matrix.columns_verified(i)) {
      const eager_scope scope(group, from.label,
                              "it must check the column indices after drop_plans, so call it or "
                              "prepare once before the capture");
      matrix.verify_columns(i, from);
    }
  }
}

template <sparse_value T>
void scale_entries(const place_group& group, const csr_state& matrix, const dense_operand& operand,
                   coverage by, blocking mode, const origin& from) {
  group_state& state = matrix.checked_group(group, from.label);
  const eager_scope scope(state, from.label, mode);
  bound_operand factors(matrix, operand, {"factors", by, access_mode::read}, from);
  if (factors.overlaps(matrix.values())) {
    refuse(from.label, "factors overlaps the matrix's values; copy it to an array of its own");
  }
  if (by == coverage::all_columns) {
    verify_edited_columns(state, matrix, from);
  }
  batch work(state, from);
  for (std::size_t i = 0; i < matrix.shard_count(); ++i) {
    if (const shard_matrix shard = matrix.shard(i); shard.nnz != 0) {
      factors.bind(i);
      const scale_entry<T> body{native::view_of<T>(shard),
                                shard.values.as<T>(),
                                by,
                                {factors.data<const T>(i), factors.stride(i)}};
      factors.declare(
          matrix.add_step(work, i, access_mode::update).runs(make_index_entries(shard.nnz, body)),
          i);
    }
  }
  batch staging(state, from);
  factors.stage_in(staging);
  staging.run(blocking::no);
  work.run(mode);
}

}  // namespace
}  // namespace detail

template <sparse_value T>
void diagonal(located<place_group> group, const sharded_csr<T>& matrix,
              std::type_identity_t<dense_output<T>> out, blocking mode) {
  const auto body = [](const detail::shard_matrix& shard, detail::spaced<T> part) {
    return detail::find_diagonal<T>{detail::native::view_of<T>(shard), shard.first_row, part};
  };
  detail::write_for_rows<T>(*group, detail::csr_access::state(matrix),
                            detail::operand_access::get(out), body, mode,
                            {.label = "diagonal", .where = group.where()});
}

template <sparse_value T>
void row_norms(located<place_group> group, const sharded_csr<T>& matrix,
               std::type_identity_t<dense_output<T>> out, norm_kind kind, blocking mode) {
  const auto body = [kind](const detail::shard_matrix& shard, detail::spaced<T> part) {
    return detail::find_norm<T>{detail::native::view_of<T>(shard), kind, part};
  };
  detail::write_for_rows<T>(*group, detail::csr_access::state(matrix),
                            detail::operand_access::get(out), body, mode,
                            {.label = "row_norms", .where = group.where()});
}

template <sparse_value T>
void scale_rows(located<place_group> group, sharded_csr<T>& matrix,
                std::type_identity_t<dense_input<T>> factors, blocking mode) {
  detail::scale_entries<T>(*group, detail::csr_access::state(matrix),
                           detail::operand_access::get(factors), detail::coverage::own_rows, mode,
                           {.label = "scale_rows", .where = group.where()});
}

template <sparse_value T>
void scale_columns(located<place_group> group, sharded_csr<T>& matrix,
                   std::type_identity_t<dense_input<T>> factors, blocking mode) {
  detail::scale_entries<T>(*group, detail::csr_access::state(matrix),
                           detail::operand_access::get(factors), detail::coverage::all_columns,
                           mode, {.label = "scale_columns", .where = group.where()});
}

template void diagonal(located<place_group>, const sharded_csr<float>&, dense_output<float>,
                       blocking);
template void row_norms(located<place_group>, const sharded_csr<float>&, dense_output<float>,
                        norm_kind, blocking);
template void scale_rows(located<place_group>, sharded_csr<float>&, dense_input<float>, blocking);
template void scale_columns(located<place_group>, sharded_csr<float>&, dense_input<float>,
                            blocking);
template void diagonal(located<place_group>, const sharded_csr<double>&, dense_output<double>,
                       blocking);
template void row_norms(located<place_group>, const sharded_csr<double>&, dense_output<double>,
                        norm_kind, blocking);
template void scale_rows(located<place_group>, sharded_csr<double>&, dense_input<double>, blocking);
template void scale_columns(located<place_group>, sharded_csr<double>&, dense_input<double>,
                            blocking);

}  // namespace sharded
