#include "matrix.hpp"

#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/pointwise.hpp>
#include <sharded/io.hpp>
#include <sharded/sparse.hpp>

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <vector>

namespace sharded::python {
namespace {

using shape = std::pair<std::size_t, std::size_t>;

/// The offsets have 64 bits, and the column indices 32. Also says whether it had to sort them.
std::pair<python_matrix, bool> from_csr(const python_group& group, shape size, const input& values,
                                        const input& colinds, const input& offsets) {
  return with_value_type(values, [&]<class T>(T) {
    const place_group& places = group.places();
    const auto [rows, cols] = size;
    const auto starts = elements_of<const std::int64_t>(offsets);
    const auto columns = elements_of<const std::int32_t>(colinds).all;
    const auto entries = elements_of<const T>(values).all;
    if (starts.all.size() != rows + 1 || columns.size() != entries.size()) {
      throw nb::value_error("there must be a column index for each of the values");
    }
    sharded_csr<T> A =
        starts.is_on_host
            ? sharded_csr<T>(places, rows, cols, starts.all, columns, entries)
            : sharded_csr<T>::from_device(places, rows, cols, entries.size(), starts.all.data(),
                                          columns.data(), entries.data(), places.stream(0));
    const bool must_sort = !A.has_canonical_format();
    return std::pair(python_matrix(group, must_sort ? sum_duplicates(places, A) : std::move(A)),
                     must_sort);
  });
}

python_matrix from_triplets(const python_group& group, shape size, const input& values,
                            const input& i, const input& j) {
  return with_value_type(values, [&]<class T>(T) {
    const place_group& places = group.places();
    const auto assemble = [&]<class Index>(Index) {
      return sharded_csr<T>::from_triplets(places, size.first, size.second,
                                           on_places(places, elements_of<const Index>(i)),
                                           on_places(places, elements_of<const Index>(j)),
                                           on_places(places, elements_of<const T>(values)));
    };
    return python_matrix(group, i.dtype() == nb::dtype<std::int32_t>() ? assemble(std::int32_t{})
                                                                       : assemble(std::int64_t{}));
  });
}

template <sparse_value T>
python_matrix read_as(const python_group& group, const std::filesystem::path& path) {
  const read_options options{
      .on_progress = [](std::size_t /*read*/, std::size_t /*all*/) { answer_interpreter(); }};
  return {group, sharded_csr<T>(group.places(), path.native().starts_with("gen:")
                                                    ? generate_matrix<T>(path.native())
                                                    : read_matrix_market<T>(path, options))};
}

/// A view of one of the arrays of all shards.
template <sparse_value T, class Element>
sharded_array<Element> entries_of(const place_group& group, sharded_csr<T>& A,
                                  Element* csr_shard<T>::* array) {
  A.sync();
  std::vector<borrowed_shard<Element>> shards;
  shards.reserve(A.shard_count());
  for (std::size_t i = 0; i < A.shard_count(); ++i) {
    const csr_shard<T> shard = A.shard(i);
    shards.push_back({shard.*array, shard.nnz, shard.place, shard.stream});
  }
  return sharded_array<Element>::adopt(group, shards);
}

void copy_entries(const python_matrix& self, const output& values, const output& colinds) {
  self.visit([&]<class T>(sharded_csr<T>& A) {
    const place_group& places = self.places();
    copy_out(places, entries_of(places, A, &csr_shard<T>::values), elements_of<T>(values));
    copy_out(places, entries_of(places, A, &csr_shard<T>::colinds),
             elements_of<std::int32_t>(colinds));
    places.sync();
  });
}

/// A copy in another type, times a factor.
template <sparse_value To>
python_matrix scaled_copy(const python_matrix& self, double factor) {
  return self.visit([&]<class T>(sharded_csr<T>& A) {
    const place_group& places = self.places();
    const auto packed = [&]<class Element>(const sharded_array<Element>& source) {
      auto array = sharded_array<Element>::allocate(places, {shard_spec{.size = source.size()}});
      copy_between(source, array);
      return array;
    };
    const auto offsets =
        on_places(places, elements<const std::int64_t>{A.host_offsets(), /*is_on_host=*/true});
    const auto colinds = packed(entries_of(places, A, &csr_shard<T>::colinds));
    auto values = sharded_array<To>::allocate(places, {shard_spec{.size = A.nnz()}});
    convert(places, packed(entries_of(places, A, &csr_shard<T>::values)), values);
    scale(places, static_cast<To>(factor), values);
    return python_matrix(self.group(),
                         sharded_csr<To>::from_device(places, A.rows(), A.cols(), A.nnz(),
                                                      offsets.shard(0).data, colinds.shard(0).data,
                                                      values.shard(0).data, places.stream(0)));
  });
}

void multiply_into(const python_matrix& self, const input& x, const output& y) {
  self.visit([&]<class T>(const sharded_csr<T>& A) {
    const place_group& places = self.places();
    const std::size_t width = x.ndim() == 1 ? 1 : x.shape(1);
    const sharded_array<T> operand =
        vector_access<T>(places, &self, side::columns, width).read(elements_of<const T>(x));
    const vector_access<T> by_rows(places, &self, side::rows, width);
    by_rows.write(elements_of<T>(y), [&](sharded_array<T>& product) {
      if (width == 1) {
        spmv(places, A, operand, product);
      } else {
        spmm(places, A, operand, product, width);
      }
    });
  });
}

/// The seconds of a product before and after, and whether they were measured.
std::tuple<double, double, bool> rebalance_for(const python_matrix& self, std::size_t columns) {
  return self.visit([&]<class T>(sharded_csr<T>& A) {
    sharded_array<T> x = A.make_column_partitioned(columns);
    fill(self.places(), x, T{1});
    const rebalance_report report = rebalance(
        self.places(), A, x, {.n_cols = columns != 1 ? std::optional(columns) : std::nullopt});
    return std::tuple(report.before().product_seconds, report.after().product_seconds,
                      report.after().source == time_source::measured);
  });
}

}  // namespace

void bind_matrix(nb::module_& core) {
  nb::class_<python_matrix>(core, "Matrix")
      .def_static("from_csr", &from_csr, without_gil())
      .def_static("from_triplets", &from_triplets, without_gil())
      .def_static(
          "read",
          [](const python_group& group, const std::filesystem::path& path, bool is_double) {
            return is_double ? read_as<double>(group, path) : read_as<float>(group, path);
          },
          without_gil())
      .def_prop_ro("shape",
                   [](const python_matrix& self) {
                     return self.visit([](const auto& A) { return shape(A.rows(), A.cols()); });
                   })
      .def_prop_ro(
          "local_shape",
          [](const python_matrix& self) {
            return self.visit([](const auto& A) { return shape(A.local_rows(), A.local_cols()); });
          })
      .def_prop_ro("local_nnz",
                   [](const python_matrix& self) {
                     return self.visit([](const auto& A) { return A.local_nnz(); });
                   })
      .def_prop_ro("offsets",
                   [](const python_matrix& self) {
                     return self.visit(
                         [](const auto& A) { return shape(A.row_offset(), A.column_offset()); });
                   })
      .def_prop_ro("nnz",
                   [](const python_matrix& self) {
                     return self.visit([](const auto& A) { return A.nnz(); });
                   })
      .def("boundaries",
           [](const python_matrix& self) {
             return self.visit([](const auto& A) { return A.boundaries(); });
           })
      .def("multiply", &multiply_into, without_gil())
      .def(
          "diagonal",
          [](const python_matrix& self, const output& out) {
            self.visit([&]<class T>(const sharded_csr<T>& A) {
              vector_access<T>(self.places(), &self)
                  .write(elements_of<T>(out), [&](sharded_array<T>& array) {
                    diagonal(self.places(), A, array, blocking::no);
                  });
            });
          },
          without_gil())
      .def(
          "set_values",
          [](const python_matrix& self, const input& values) {
            self.visit([&]<class T>(sharded_csr<T>& A) {
              const sharded_array<T> given = on_places(self.places(), elements_of<const T>(values));
              if (self.is_spread()) {
                A.set_values(given.to_host());
              } else {
                A.set_values(given, blocking::no);
              }
            });
          },
          without_gil())
      .def("copy_entries", &copy_entries, without_gil())
      .def(
          "copy_offsets",
          [](const python_matrix& self, const nb::ndarray<std::int64_t, nb::device::cpu>& out) {
            self.visit([&](const auto& A) { std::ranges::copy(A.host_offsets(), out.data()); });
          },
          without_gil())
      .def(
          "scaled",
          [](const python_matrix& self, double factor, bool is_double) {
            return is_double ? scaled_copy<double>(self, factor) : scaled_copy<float>(self, factor);
          },
          without_gil())
      .def(
          "transposed",
          [](const python_matrix& self) {
            return self.visit(
                [&](const auto& A) { return self.sibling(transpose(self.places(), A)); });
          },
          without_gil())
      .def(
          "times",
          [](const python_matrix& self, const python_matrix& other) {
            return self.visit([&]<class T>(const sharded_csr<T>& A) {
              return self.sibling(spgemm(self.places(), A, other.as<T>()));
            });
          },
          without_gil())
      .def(
          "plus",
          [](const python_matrix& self, double factor, const python_matrix& other) {
            return self.visit([&]<class T>(const sharded_csr<T>& A) {
              return self.sibling(
                  add(self.places(), T{1}, A, static_cast<T>(factor), other.as<T>()));
            });
          },
          without_gil())
      .def("rebalance", &rebalance_for, without_gil());
}

}  // namespace sharded::python
