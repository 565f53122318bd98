#include "tests/support/drawn_spmm.hpp"

#include <sharded/sparse/spmv.hpp>

#include "tests/support/data.hpp"
#include "tests/support/groups.hpp"

#include <array>

namespace sharded::test {
namespace {

std::size_t draw_width() {
  constexpr std::array<std::size_t, 12> widths{1, 2, 3, 4, 6, 8, 9, 12, 16, 20, 32, 36};
  return widths.at(draw(0, widths.size() - 1));
}

std::size_t draw_stride(std::size_t width) {
  return width + (draw(0, 1) == 0 ? 0 : draw(1, 4));
}

/// With or without the gap after the last row.
std::size_t draw_length(std::size_t rows, std::size_t width, std::size_t stride) {
  return rows == 0 ? 0 : rows * stride - draw(0, stride - width);
}

}  // namespace

template <sparse_value T>
drawn_spmm<T>::drawn_spmm(columns order)
    : matrix(matrix_with_rows<T>(draw_row_lengths(), draw(0, 3) == 0 ? draw(0, 3) : draw(1, 1500),
                                 draw_seed(), order)),
      width(draw_width()),
      ldb(draw_stride(width)),
      ldc(draw_stride(width)),
      b(random_values<T>(draw_length(matrix.cols, width, ldb), draw_seed())),
      c(random_values<T>(draw_length(matrix.rows, width, ldc), draw_seed())),
      alpha(draw(0, 2) == 0 ? 1 : random_values<T>(1, draw_seed())[0]),
      beta(draw(0, 2) == 0 ? 0 : random_values<T>(1, draw_seed())[0]) {}

template <sparse_value T>
std::vector<T> drawn_spmm<T>::run(const place_group& group, sparse_engine engine) const {
  const sharded_csr A(group, matrix, draw_csr_options(group, matrix.rows));
  const sharded_array<T> B =
      draw(0, 1) == 0 ? upload(group, b, backing::contiguous) : draw_array(group, b);
  const replicated_array<T> copies(group, B);
  sharded_array<T> C =
      draw(0, 1) == 0 ? upload(group, c, backing::contiguous) : draw_array(group, c);
  const device_scalar<T> device_alpha(group, alpha);
  const device_scalar<T> device_beta(group, beta);

  dense_input<T> input = draw(0, 2) == 0 ? dense_input<T>(copies, ldb) : dense_input<T>(B, ldb);
  if (B.is_contiguous() && draw(0, 2) == 0) {
    input = {B.contiguous_data(), ldb};
  }
  const bool by_pointer = C.is_contiguous() && draw(0, 2) == 0;
  spmm(group, A, input,
       by_pointer ? dense_output<T>(C.contiguous_data(), ldc) : dense_output<T>(C, ldc), width,
       draw(0, 1) == 0 ? coefficient(alpha) : coefficient(device_alpha),
       draw(0, 1) == 0 ? coefficient(beta) : coefficient(device_beta), engine);
  A.sync();
  return C.to_host();
}

template struct drawn_spmm<float>;
template struct drawn_spmm<double>;

}  // namespace sharded::test
