#include "group.hpp"

#include <sharded/comm/transport_kind.hpp>

#include <nanobind/stl/optional.h>

#include <bit>
#include <chrono>
#include <cstdint>
#include <optional>
#include <thread>

namespace sharded::python {
namespace {

using namespace nb::literals;

/// The thread that is ending the interpreter. The GIL guards it.
std::optional<std::thread::id>& exiting_thread() {
  static std::optional<std::thread::id> thread;
  return thread;
}

place_group places_of_gpu(int device, std::optional<std::size_t> count) {
  place_group domains = place_group::by_locality_domains({device});
  return count.value_or(domains.size()) == domains.size()
             ? std::move(domains)
             : place_group::by_green_contexts(count.value_or(1), device);
}

PyObject* exception_for(error_code code) noexcept {
  switch (code) {
    case error_code::invalid_argument:
    case error_code::too_large:
    case error_code::bad_input:
      return PyExc_ValueError;
    case error_code::out_of_memory:
      return PyExc_MemoryError;
    default:
      return PyExc_RuntimeError;
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const error& failure) {
    PyErr_Format(exception_for(failure.code()), "%s", failure.what());  // NOLINT(*-vararg)
  }
}

}  // namespace

void answer_interpreter() {
  using clock = std::chrono::steady_clock;
  thread_local clock::time_point next;
  if (clock::now() < next) {
    return;
  }
  const nb::gil_scoped_acquire gil;
  next = clock::now() + std::chrono::milliseconds(100);
  if (exiting_thread().value_or(std::this_thread::get_id()) != std::this_thread::get_id()) {
    PyErr_SetNone(PyExc_SystemExit);
    throw nb::python_error();
  }
  if (PyErr_CheckSignals() != 0) {
    throw nb::python_error();
  }
}

python_group::python_group(place_group places) : places_(hold(std::move(places))) {
  places_->set_cancellation_poll(answer_interpreter);
}

void bind_group(nb::module_& core) {
  nb::register_exception_translator(translate);
  core.def("device_count", &place_group::device_count);
  core.def("begin_exit", [] { exiting_thread() = std::this_thread::get_id(); });

  nb::enum_<transport_kind>(core, "Transport")
      .value("auto", transport_kind::automatic)
      .value("mpi", transport_kind::mpi)
      .value("nccl", transport_kind::nccl);

  using count = std::optional<std::size_t>;
  nb::class_<python_group>(core, "Group")
      .def_static(
          "cpu",
          [](count places, count threads) {
            return python_group(place_group::cpu({.places = places, .threads = threads}));
          },
          "places"_a.none(), "threads"_a.none())
      .def_static("simulated",
                  [](std::size_t places) { return python_group(place_group::simulated(places)); })
      .def_static(
          "gpu",
          [](int device, count places) { return python_group(places_of_gpu(device, places)); },
          "device"_a, "places"_a.none())
      .def_prop_ro("places", [](const python_group& self) { return self.places().size(); })
      .def_prop_ro("memory_bytes",
                   [](const python_group& self) {
                     std::size_t bytes = 0;
                     for (std::size_t place = 0; place < self.places().size(); ++place) {
                       bytes += self.places().memory_usage(place).bytes;
                     }
                     return bytes;
                   })
      .def("fork_from",
           [](const python_group& self, std::uintptr_t stream) {
             self.places().fork_from(std::bit_cast<native_stream>(stream));
           })
      .def("join_into",
           [](const python_group& self, std::uintptr_t stream) {
             self.places().join_into(std::bit_cast<native_stream>(stream));
           })
      .def(
          "check", [](const python_group& self) { self.places().check(); }, without_gil())
      .def("abandon", &python_group::abandon);
}

}  // namespace sharded::python
