#pragma once

#include <sharded/sparse/sharded_csr.hpp>

#include "group.hpp"

#include <utility>
#include <variant>

namespace sharded::python {

/// A `Template<float>` or a `Template<double>`, with its group.
template <template <class> class Template>
class of_either_type {
 public:
  template <sparse_value T>
  of_either_type(python_group group, Template<T> object)
      : group_(std::move(group)), object_(group_.hold(std::move(object))) {}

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
};

/// Its rows ascend.
using python_matrix = of_either_type<sharded_csr>;

void bind_matrix(nb::module_& core);

}  // namespace sharded::python
