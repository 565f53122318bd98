#include "solvers.hpp"

#include <sharded/solve.hpp>

#include "matrix.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <optional>
#include <variant>
#include <vector>

namespace sharded::python {
namespace {

using namespace nb::literals;

using python_multigrid = of_either_type<amg>;
/// A solver's own vector, which a function in Python copies from or to.
using python_vector = of_either_type<sharded_array>;

template <sparse_value T>
amg_options<T> multigrid_options(const place_group& group, const std::optional<input>& modes,
                                 std::size_t block_size) {
  return {modes ? mode_block<T>(on_places(group, elements_of<const T>(*modes))) : mode_block<T>(),
          block_size};
}

template <sparse_value T>
python_vector lend(const python_group& group, const sharded_array<T>& vector) {
  return {group, vector.local()};
}

/// It borrows a `Matrix`, a `Multigrid` or a function of two `Vector`s.
template <sparse_value T>
linear_operator<T> operator_of(const python_group& group, nb::handle given, bool is_inexact) {
  if (nb::isinstance<python_matrix>(given)) {
    return nb::cast<const python_matrix&>(given).as<T>();
  }
  if (nb::isinstance<python_multigrid>(given)) {
    return nb::cast<const python_multigrid&>(given).as<T>();  // NOLINT(*-slicing): it is shared.
  }
  return linear_operator<T>(
      [group, given](const place_group& /*on*/, const sharded_array<T>& x, sharded_array<T>& y) {
        const nb::gil_scoped_acquire gil;
        given(lend(group, x), lend(group, y));
      },
      {.may_capture = false, .is_inexact = is_inexact});
}

/// What `solve_options` has, apart from the type.
struct python_options {
  solver_method method = solver_method::automatic;
  std::optional<double> tolerance;
  double absolute_tolerance = 0;
  std::optional<std::size_t> max_iterations;
  std::optional<std::size_t> restart;
  std::size_t block_size = 1;
  bool has_inexact_preconditioner = false;
  bool is_like_scipy = false;
};

template <sparse_value T>
solve_options<T> options_of(const python_group& group, const python_options& given,
                            nb::handle preconditioner, nb::handle on_iteration) {
  solve_options<T> options{.max_iterations = given.max_iterations,
                           .absolute_tolerance = given.absolute_tolerance,
                           .restart = given.restart,
                           .method = given.method};
  options.tolerance = given.tolerance.value_or(options.tolerance);
  if (nb::isinstance<preconditioner_kind>(preconditioner)) {
    options.preconditioner = nb::cast<preconditioner_kind>(preconditioner);
  } else {
    options.preconditioner =
        operator_of<T>(group, preconditioner, given.has_inexact_preconditioner);
  }
  if (given.is_like_scipy) {
    options.norm = residual_norm::plain;
    options.runs_to_limit = true;
    options.side = given.method == solver_method::gmres ? preconditioner_side::left
                                                        : preconditioner_side::right;
  }
  if (!on_iteration.is_none()) {
    options.on_iteration = [group, on_iteration](const iteration_report<T>& report) {
      const nb::gil_scoped_acquire gil;
      on_iteration(report.relative_residual,
                   report.x != nullptr ? std::optional(lend(group, *report.x)) : std::nullopt);
    };
  }
  return options;
}

/// b and x have a row for each right-hand side. Each result comes with the seconds of its set-up.
/// They are split as `layout` is, which may be null.
std::vector<std::pair<solve_result, double>> solve_rows(
    const python_group& group, const python_options& given, nb::handle system,
    nb::handle preconditioner, nb::handle on_iteration, const python_matrix* layout, const input& b,
    const output& x, const std::optional<input>& modes) {
  return with_value_type(b, [&]<class T>(T) {
    const linear_operator<T> A = operator_of<T>(group, system, false);
    solve_options<T> options = options_of<T>(group, given, preconditioner, on_iteration);
    const nb::gil_scoped_release released;
    const place_group& places = group.places();
    options.multigrid = multigrid_options<T>(places, modes, given.block_size);
    linear_solver<T> solver(std::move(options));
    const vector_access<T> vectors(places, layout);
    std::vector<std::pair<solve_result, double>> results;
    for (std::size_t k = 0; k < b.shape(0); ++k) {
      const elements<T> own = elements_of<T>(x).row(k, b.shape(0));
      sharded_array<T> solution = vectors.read(own);
      solve_result result = solver.solve(
          places, A, vectors.read(elements_of<const T>(b).row(k, b.shape(0))), solution);
      copy_out(places, solution.local(), own);
      results.emplace_back(std::move(result), solver.setup_seconds());
    }
    return results;
  });
}

void bind_multigrid(nb::module_& core) {
  nb::class_<amg_summary>(core, "Hierarchy")
      .def_prop_ro("levels",
                   [](const amg_summary& self) {
                     std::vector<std::pair<std::size_t, std::size_t>> levels;
                     levels.reserve(self.levels.size());
                     for (const auto& [rows, nnz] : self.levels) {
                       levels.emplace_back(rows, nnz);
                     }
                     return levels;
                   })
      .def_prop_ro("end", [](const amg_summary& self) { return to_string(self.end); })
      .def_prop_ro("operator_complexity", &amg_summary::operator_complexity);

  nb::class_<python_multigrid>(core, "Multigrid")
      .def_static(
          "build",
          [](const python_matrix& matrix, std::size_t block_size,
             const std::optional<input>& modes) {
            return matrix.visit([&]<class T>(const sharded_csr<T>& A) {
              return python_multigrid(
                  matrix.group(), amg<T>(matrix.places(), A,
                                         multigrid_options<T>(matrix.places(), modes, block_size)));
            });
          },
          "matrix"_a, "block_size"_a, "modes"_a = nb::none(), without_gil())
      .def(
          "refresh",
          [](const python_multigrid& self, const python_matrix& matrix) {
            self.visit([&]<class T>(amg<T>& M) { M.refresh(self.places(), matrix.as<T>()); });
          },
          without_gil())
      .def(
          "apply_to_rows",
          [](const python_multigrid& self, const python_matrix* layout, const input& r,
             const output& z) {
            self.visit([&]<class T>(const amg<T>& M) {
              const place_group& places = self.places();
              const vector_access<T> vectors(places, layout);
              for (std::size_t k = 0; k < r.shape(0); ++k) {
                const auto residual = vectors.read(elements_of<const T>(r).row(k, r.shape(0)));
                vectors.write(elements_of<T>(z).row(k, r.shape(0)),
                              [&](sharded_array<T>& out) { M.apply(places, residual, out); });
              }
            });
          },
          "layout"_a.none(), "r"_a, "z"_a, without_gil())
      .def("hierarchy", [](const python_multigrid& self) {
        return self.visit([](const auto& M) { return M.summary(); });
      });

  core.def("rigid_body_modes", [](const input& coordinates, const output& modes) {
    const std::vector<double> made =
        rigid_body_modes(elements_of<const double>(coordinates).all, coordinates.shape(1));
    if (made.size() != modes.size()) {
      throw nb::value_error("the array of near-null-space modes has the wrong shape");
    }
    std::ranges::copy(made, elements_of<double>(modes).all.begin());
  });
}

}  // namespace

void bind_solvers(nb::module_& core) {
  bind_multigrid(core);

  nb::enum_<solver_method>(core, "Method")
      .value("auto", solver_method::automatic)
      .value("cg", solver_method::cg)
      .value("minres", solver_method::minres)
      .value("gmres", solver_method::gmres)
      .value("bicgstab", solver_method::bicgstab);
  nb::enum_<preconditioner_kind>(core, "Preconditioner")
      .value("auto", preconditioner_kind::automatic)
      .value("amg", preconditioner_kind::amg)
      .value("jacobi", preconditioner_kind::jacobi)
      .value("none", preconditioner_kind::none);

  nb::class_<python_vector>(core, "Vector")
      .def(
          "copy_to",
          [](const python_vector& self, const output& target) {
            self.visit([&]<class T>(const sharded_array<T>& vector) {
              copy_out(self.places(), vector, elements_of<T>(target));
            });
          },
          without_gil())
      .def(
          "copy_from",
          [](const python_vector& self, const input& source) {
            self.visit([&]<class T>(sharded_array<T>& vector) {
              copy_between(on_places(self.places(), elements_of<const T>(source)), vector,
                           blocking::no);
            });
          },
          without_gil());

  nb::class_<python_options>(core, "Options")
      .def(nb::init<solver_method, std::optional<double>, double, std::optional<std::size_t>,
                    std::optional<std::size_t>, std::size_t, bool, bool>(),
           "method"_a, "tolerance"_a.none(), "absolute_tolerance"_a, "max_iterations"_a.none(),
           "restart"_a.none(), "block_size"_a, "has_inexact_preconditioner"_a, "is_like_scipy"_a);

  nb::class_<solve_result>(core, "Result")
      .def_prop_ro("converged", &solve_result::converged)
      .def_prop_ro("reason", [](const solve_result& self) { return to_string(self.reason); })
      .def_ro("method", &solve_result::method)
      .def_ro("iterations", &solve_result::iterations)
      .def_ro("history", &solve_result::history)
      .def_ro("relative_residual", &solve_result::relative_residual)
      .def_ro("attained_tolerance", &solve_result::attained_tolerance)
      .def_ro("used_multigrid", &solve_result::used_multigrid);

  core.def("solve_rows", &solve_rows, "group"_a, "options"_a, "system"_a, "preconditioner"_a,
           "on_iteration"_a.none(), "layout"_a.none(), "b"_a, "x"_a, "modes"_a = nb::none());
}

}  // namespace sharded::python
