#pragma once

#include <sharded/algorithm/copy.hpp>
#include <sharded/array/sharded_array.hpp>
#include <sharded/core/error.hpp>
#include <sharded/core/host_csr.hpp>
#include <sharded/places/place_group.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <concepts>
#include <memory>
#include <span>
#include <utility>

// The package hands this module packed arrays of the right type, holds a group's lock during each
// call, and orders the caller's stream around it. Results go into arrays of the caller's.
namespace sharded::python {

namespace nb = nanobind;

using input = nb::ndarray<nb::ro, nb::c_contig>;
using output = nb::ndarray<nb::c_contig>;
using without_gil = nb::call_guard<nb::gil_scoped_release>;

/// Runs Python's signal handlers, and ends the calls of daemon threads at exit. Taking the GIL can
/// cost milliseconds, so it does so only now and then.
void answer_interpreter();

/// An object on a group's places. Copies share it, and any thread may drop one.
template <class T>
using held = std::shared_ptr<T>;

class python_group {
 public:
  /// Its calls answer Ctrl-C.
  explicit python_group(place_group places);

  [[nodiscard]] const place_group& places() const noexcept { return *places_; }

  template <class T>
  [[nodiscard]] held<T> hold(T object) const {  // NOLINT(*-value-param): some only copy.
    return {std::make_unique<T>(std::move(object)).release(),
            [is_abandoned = is_abandoned_](T* kept) {
              if (!*is_abandoned) {
                std::default_delete<T>()(kept);
              }
            }};
  }

  /// Nothing of the group is destroyed from now on. That would not be safe in a child of `fork`, if
  /// the group is on a GPU or another thread was using it.
  void abandon() const noexcept { *is_abandoned_ = true; }

 private:
  std::shared_ptr<bool> is_abandoned_ = std::make_shared<bool>(false);
  held<place_group> places_;
};

/// The elements of a caller's array, on the host or on the group's GPU.
template <class T>
struct elements {
  std::span<T> all;
  bool is_on_host;

  /// Of an array that has that many rows.
  [[nodiscard]] elements row(std::size_t index, std::size_t rows) const {
    return {all.subspan(index * (all.size() / rows), all.size() / rows), is_on_host};
  }
  [[nodiscard]] bool can_be_adopted_by(const place_group& group) const {
    return !is_on_host || group.backend() == backend_kind::cpu;
  }
  [[nodiscard]] sharded_array<std::remove_const_t<T>> adopted_by(const place_group& group) const {
    // Nothing writes an array that is made of an input.
    auto* const data = const_cast<std::remove_const_t<T>*>(all.data());  // NOLINT(*-const-cast)
    return sharded_array<std::remove_const_t<T>>::adopt(group, {{data, all.size()}});
  }
};

template <class T, class Array>
[[nodiscard]] elements<T> elements_of(const Array& array) {
  if (array.dtype() != nb::dtype<T>()) {
    throw nb::type_error("an array has the wrong dtype");
  }
  return {{static_cast<T*>(array.data()), array.size()},
          array.device_type() == nb::device::cpu::value};
}

/// In place if the places can reach it, and otherwise a copy.
template <class T>
[[nodiscard]] sharded_array<std::remove_const_t<T>> on_places(const place_group& group,
                                                              const elements<T>& source) {
  if (source.can_be_adopted_by(group)) {
    return source.adopted_by(group);
  }
  auto array = sharded_array<std::remove_const_t<T>>::allocate(
      group, {shard_spec{.size = source.all.size()}});
  array.copy_from_host(source.all);
  return array;
}

template <class T>
void copy_out(const place_group& group, const sharded_array<T>& source, const elements<T>& target) {
  if (target.can_be_adopted_by(group)) {
    copy_between(source, target.adopted_by(group), blocking::no);
  } else {
    source.copy_to_host(target.all);
  }
}

/// Has `write` fill an array that stands for the target.
template <class T, std::invocable<sharded_array<T>&> Write>
void write_into(const place_group& group, const elements<T>& target, const Write& write) {
  const bool is_in_place = target.can_be_adopted_by(group);
  sharded_array<T> array =
      is_in_place ? target.adopted_by(group)
                  : sharded_array<T>::allocate(group, {shard_spec{.size = target.all.size()}});
  write(array);
  if (!is_in_place) {
    array.copy_to_host(target.all);
  }
}

/// Calls `function(T())` for the array's type.
template <class Function>
auto with_value_type(const input& array, const Function& function) {
  return array.dtype() == nb::dtype<float>() ? function(float{}) : function(double{});
}

void bind_group(nb::module_& core);

}  // namespace sharded::python
