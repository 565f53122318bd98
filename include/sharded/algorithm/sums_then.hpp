#pragma once

#include <sharded/algorithm/reduce.hpp>

#include <concepts>
#include <span>
#include <string_view>

namespace sharded {
namespace detail {

/// Where the last step of a reduction finds its operands, and what it must declare.
struct last_step {
  piece at;
  result_call call;
};

/// Refuses operands that are not single values. `flag` may be null.
[[nodiscard]] last_step plan_last_step(located<place_group> group, std::string_view call,
                                       std::span<const raw_operand> operands,
                                       const raw_array* flag);

template <class Then, class Sums, class... Uses>
concept sums_function =
    std::invocable<const Then&, const Sums&, typename use_traits<Uses>::cursor::argument...>;

inline namespace SHARDED_COMPILER_MODE {

/// A reduction's `Store` that hands the sums to a callable.
template <class Cursors, class Then>
struct continue_with {
  Cursors cursors;
  Then then;

  template <class Sums>
  SHARDED_FN void operator()(const Sums& sums) const {
    const with_first<Then, Sums> function{&then, &sums};
#if defined(__CUDA_ARCH__)
    typename Cursors::frame values;
    cursors.load(0, values);
    cursors.call_on_device(function, values);
    cursors.store(0, values);
#else
    if (!is_stopped(cursors)) {
      ungated(cursors).run_on_host(function, 0);
    }
#endif
  }
};

}  // namespace SHARDED_COMPILER_MODE
}  // namespace detail

inline namespace SHARDED_COMPILER_MODE {

/// The sums of `transform_sums`, and then one call of `then(sums, scalars...)`, as in `evaluate`.
/// That call is part of the reduction's last kernel, so a solver's scalar step costs no launch.
/// Only enqueues.
///
///     transform_sums_then(group, zip(reads(p), reads(q)).unless(stop),
///                         [] SHARDED_FN (double pi, double qi) { return std::array{pi * qi}; },
///                         zip(writes(alpha), reads(rho)),
///                         [] SHARDED_FN (std::array<double, 1> pq, double& a, double r) {
///                           a = r / pq[0];
///                         });
///
/// `scalars` may hold arrays of one element, and must write something. It may write what `operands`
/// reads, the stop flag too. If that flag is raised, neither callable runs.
template <class... Uses, class Function, detail::zip_operand... Scalars, class Then,
          detail::number_array Sums = detail::zip_term_t<Function, Uses...>>
  requires detail::elementwise_zip<Uses...> && detail::sums_function<Then, Sums, Scalars...> &&
           (!detail::zipped<Scalars...>::has_index)
void transform_sums_then(located<place_group> group, const detail::zipped<Uses...>& operands,
                         const Function& function, const detail::zipped<Scalars...>& scalars,
                         const Then& then) {
  detail::check_outputs<Then, const Sums&>(scalars);
  const auto plan = [&](const detail::raw_array* flag) {
    return detail::plan_last_step(group, "transform_sums_then", scalars.operands(), flag);
  };
  const auto run = [&]<class Cursors>(const detail::last_step& last, const Cursors& cursors) {
    detail::run_sums(last.call, operands, function,
                     detail::continue_with<Cursors, Then>{cursors, then});
  };
  using cursors = typename detail::zipped<Scalars...>::cursors_type;
  if constexpr (detail::zipped<Uses...>::is_gated) {
    const detail::last_step last = plan(&detail::internals::raw(*operands.flag));
    run(last, detail::gated_cursors<cursors>{scalars.cursors_at(last.at), operands.flag->data()});
  } else {
    const detail::last_step last = plan(nullptr);
    run(last, scalars.cursors_at(last.at));
  }
}

}  // namespace SHARDED_COMPILER_MODE
}  // namespace sharded
