#pragma once

#include <sharded/sparse/sharded_csr.hpp>

#include "group.hpp"

#include <concepts>
#include <cstdint>
#include <utility>
#include <variant>

namespace sharded::python {

enum class extent : std::uint8_t { one_process, processes };

/// A `Template<float>` or a `Template<double>`, with its group.
template <template <class> class Template>
class of_either_type {
 public:
  template <sparse_value T>
  of_either_type(python_group group, Template<T> object, extent over = extent::one_process)
      : group_(std::move(group)), object_(group_.hold(std::move(object))), over_(over) {}

  /// Another with the same group and extent.
  template <sparse_value T>
  [[nodiscard]] of_either_type sibling(Template<T> object) const {
    return {group_, std::move(object), over_};
  }
  [[nodiscard]] bool is_spread() const noexcept { return over_ == extent::processes; }

  [[nodiscard]] const python_group& group() const noexcept { return group_; }
  [[nodiscard]] const place_group& places() const noexcept { return group_.places(); }

  template <sparse_value T>
  [[nodiscard]] Template<T>& as() const {
    return *std::get<held<Template<T>>>(object_);
  }

  template <class Function>
  [[nodiscard]] auto visit(const Function& function) const {
    return std::visit([&](const auto& object) { return function(*object); }, object_);
  }

 private:
  python_group group_;
  std::variant<held<Template<float>>, held<Template<double>>> object_;
  extent over_;
};

/// Its rows ascend.
using python_matrix = of_either_type<sharded_csr>;

enum class side : std::uint8_t { rows, columns };

/// How a caller's vectors for one side of a matrix reach the places. If the matrix is spread over
/// processes, they are this process's parts, and are copied.
template <sparse_value T>
class vector_access {
 public:
  /// The matrix may be null.
  vector_access(const place_group& group, const python_matrix* matrix, side of = side::rows,
                std::size_t width = 1)
      : group_(&group), matrix_(matrix), of_(of), width_(width) {}

  template <class Element>
  [[nodiscard]] sharded_array<T> read(const elements<Element>& source) const {
    if (!is_spread()) {
      return on_places(*group_, source);
    }
    sharded_array<T> whole = allocate();
    copy_between(on_places(*group_, source), whole.local(), blocking::no);
    return whole;
  }

  /// Has `fill` write an array that stands for the target.
  template <std::invocable<sharded_array<T>&> Fill>
  void write(const elements<T>& target, const Fill& fill) const {
    if (!is_spread()) {
      write_into(*group_, target, fill);
      return;
    }
    sharded_array<T> whole = allocate();
    fill(whole);
    copy_out(*group_, whole.local(), target);
  }

 private:
  [[nodiscard]] bool is_spread() const { return matrix_ != nullptr && matrix_->is_spread(); }

  [[nodiscard]] sharded_array<T> allocate() const {
    return matrix_->visit([&]<class U>(const sharded_csr<U>& A) {
      const auto model = [&] {
        return of_ == side::rows ? A.make_row_partitioned(width_)
                                 : A.make_column_partitioned(width_);
      };
      if constexpr (std::same_as<T, U>) {
        return model();
      } else {
        return sharded_array<T>::allocate_like(model());
      }
    });
  }

  const place_group* group_;
  const python_matrix* matrix_;
  side of_;
  std::size_t width_;
};

void bind_matrix(nb::module_& core);

}  // namespace sharded::python
