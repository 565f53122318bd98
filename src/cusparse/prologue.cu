#include <sharded/detail/kernels/entries.hpp>

#include "core/element_types.hpp"
#include "cusparse/prologue.hpp"
#include "sparse/row_major.hpp"

namespace sharded::detail::vendor {
namespace {

template <class T>
struct store_factor {
  product_arguments<T> with;
  T* pair;

  SHARDED_FN void operator()(std::size_t i) const {
    pair[i] = i == 0 ? with.alpha.get() : with.beta.get();
  }
};

template <class T>
struct clear_element {
  product_arguments<T> with;
  row_major layout;

  SHARDED_FN void operator()(std::size_t i) const {
    if (with.beta.get() == T{0}) {
      with.y[layout.width == layout.stride ? i : layout.spread_index(i)] = 0;
    }
  }
};

}  // namespace

template <sparse_value T>
void store_factors(const device_launch& at, const product_arguments<T>& with, T* pair) {
  make_index_entries(2, store_factor<T>{with, pair}).device(at);
}

template <sparse_value T>
void clear_if_ignored(const device_launch& at, const product_arguments<T>& with, std::size_t rows,
                      const product_shape& shape) {
  const clear_element<T> body{with, {sizeof(T), shape.width, shape.y_stride}};
  make_index_entries(rows * shape.width, body).device(at);
}

SHARDED_INSTANTIATE(REAL, store_factors);
SHARDED_INSTANTIATE(REAL, clear_if_ignored);

}  // namespace sharded::detail::vendor
