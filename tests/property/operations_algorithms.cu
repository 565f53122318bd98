#include <sharded/sharded.hpp>

#include "tests/property/operations.hpp"

namespace sharded::test {
namespace operation_callables {

struct move_one {
  const double* from;
  double* to;
  SHARDED_FN void operator()(std::size_t i) const { to[i] = from[i]; }
};

/// Serves as a generator, a transform, an operator and the body of a loop.
struct mix {
  SHARDED_FN double operator()() const { return 7; }
  SHARDED_FN double operator()(double a) const { return a + 1; }
  SHARDED_FN double operator()(double a, double b) const { return a + b; }
};

struct grow {
  SHARDED_FN void operator()(double& value) const { value += 1; }
};

struct one_term {
  SHARDED_FN std::array<double, 1> operator()(double value) const { return {value}; }
};

struct keep_first {
  SHARDED_FN void operator()(const std::array<double, 1>& sums, double& kept) const {
    kept = sums[0];
  }
};

struct above_zero {
  SHARDED_FN bool operator()(double value) const { return value > 0; }
};

struct halved_index {
  SHARDED_FN double operator()(std::size_t i) const { return static_cast<double>(i) / 2; }
};

namespace {

void add_elementwise(exercises& all) {
  const auto add = [&all](const char* name, void (*call)(operands&, blocking)) {
    add_both_forms(all, name, call);
  };
  add("fill", [](operands& o, blocking mode) { fill(o.group, o.y, 3, mode); });
  add("sequence", [](operands& o, blocking mode) { sequence(o.group, o.x, 1, 2, mode); });
  add("iota", [](operands& o, blocking mode) { iota(o.group, o.z, 5, mode); });
  add("tabulate", [](operands& o, blocking mode) { tabulate(o.group, o.y, halved_index(), mode); });
  add("generate", [](operands& o, blocking mode) { generate(o.group, o.y, mix(), mode); });
  add("generate_uniform",
      [](operands& o, blocking mode) { generate_uniform(o.group, o.y, 1, mode); });
  add("generate_normal",
      [](operands& o, blocking mode) { generate_normal(o.group, o.z, 1, mode); });
  add("transform",
      [](operands& o, blocking mode) { transform(o.group, o.x, o.z, o.y, mix(), mode); });
  add("for_each", [](operands& o, blocking mode) { for_each(o.group, o.z, grow(), mode); });
  add("copy", [](operands& o, blocking mode) { copy(o.group, o.z, o.x, mode); });
  add("scale", [](operands& o, blocking mode) { scale(o.group, o.result, o.z, mode); });
  add("multiply", [](operands& o, blocking mode) { multiply(o.group, o.x, o.z, o.y, mode); });
  add("divide", [](operands& o, blocking mode) { divide(o.group, o.x, o.z, o.y, mode); });
  add("convert", [](operands& o, blocking mode) { convert(o.group, o.narrow, o.y, mode); });
  add("block_combine", [](operands& o, blocking mode) {
    block_combine(o.group, {o.x, o.z}, o.z.slice(229, 231), o.result, o.y, mode);
  });
  all["block_combine, with coefficients on the host"] = [](operands& o) {
    block_combine(o.group, o.x, std::vector{2.0}, 1, o.y);
  };
  all["block_dots"] = [](operands& o) { use(block_dots(o.group, {o.x, o.z}, o.y)); };
  all["block_dots_into"] = [](operands& o) {
    block_dots_into(o.group, {o.x, o.z}, o.z, o.y.slice(149, 151));
  };
  add("axpby", [](operands& o, blocking mode) { axpby(o.group, o.result, o.z, 2.0, o.y, mode); });
  add("for_each_shard", [](operands& o, blocking mode) {
    const auto shift = [](const array_shard<double>& part) {
      launch(part.stream, "shift", 1, move_one{part.data + 1, part.data}, updates(part));
    };
    for_each_shard(o.group, o.y, shift, mode);
  });
  add("inclusive_scan",
      [](operands& o, blocking mode) { inclusive_scan(o.group, o.z, o.y, mix(), mode); });
  add("exclusive_scan",
      [](operands& o, blocking mode) { exclusive_scan(o.group, o.x, 1.0, mix(), mode); });
  add("inclusive_sum", [](operands& o, blocking mode) { inclusive_sum(o.group, o.z, mode); });
  add("exclusive_sum",
      [](operands& o, blocking mode) { exclusive_sum(o.group, o.x, o.z, 2, mode); });
  add("adjacent_difference",
      [](operands& o, blocking mode) { adjacent_difference(o.group, o.y, mode); });
  all["evaluate"] = [](operands& o) { evaluate(o.group, zip(updates(o.result)), grow()); };
  all["zip"] = [](operands& o) { use(zip(reads(o.x), writes(o.y))); };
}

void add_reductions(exercises& all) {
  add_both_forms(all, "segmented_reduce", [](operands& o, blocking mode) {
    segmented_reduce(o.group, o.z, o.offsets, o.y.slice(0, 3), 1, mix(), mode);
  });
  add_both_forms(all, "segmented_sum", [](operands& o, blocking mode) {
    segmented_sum(o.group, o.x, o.offsets, o.z.slice(0, 3), mode);
  });
  all["reduce"] = [](operands& o) { use(reduce(o.group, o.z, 1.0, mix())); };
  all["reduce_into"] = [](operands& o) { reduce_into(o.group, o.z, 1.0, mix(), o.result); };
  all["transform_reduce"] = [](operands& o) {
    use(transform_reduce(o.group, o.x, 1.0, mix(), mix()));
  };
  all["transform_reduce_into"] = [](operands& o) {
    transform_reduce_into(o.group, o.x, 1.0, mix(), mix(), o.result);
  };
  all["transform_sums"] = [](operands& o) {
    use(transform_sums(o.group, zip(reads(o.z)), one_term()));
  };
  all["transform_sums_into"] = [](operands& o) {
    transform_sums_into(o.group, zip(reads(o.z)), one_term(), o.result);
  };
  all["sum"] = [](operands& o) { use(sum(o.group, o.x)); };
  all["sum_into"] = [](operands& o) { sum_into(o.group, o.x, o.result); };
  all["min"] = [](operands& o) { use(sharded::min(o.group, o.x)); };
  all["min_into"] = [](operands& o) { min_into(o.group, o.x, o.result); };
  all["max"] = [](operands& o) { use(sharded::max(o.group, o.x)); };
  all["max_into"] = [](operands& o) { max_into(o.group, o.x, o.result); };
  all["dot"] = [](operands& o) { use(dot(o.group, o.x, o.z)); };
  all["dot_into"] = [](operands& o) { dot_into(o.group, o.x, o.z, o.result); };
  all["norm2"] = [](operands& o) { use(norm2(o.group, o.y)); };
  all["norm2_into"] = [](operands& o) { norm2_into(o.group, o.y, o.result); };
  all["count"] = [](operands& o) { use(count(o.group, o.counts, operands::size + 10)); };
  all["count_into"] = [](operands& o) {
    count_into(o.group, o.counts, operands::size + 10, o.total);
  };
  all["count_if"] = [](operands& o) { use(count_if(o.group, o.z, above_zero())); };
  all["count_if_into"] = [](operands& o) { count_if_into(o.group, o.z, above_zero(), o.total); };
  all["histogram_even"] = [](operands& o) { use(histogram_even(o.group, o.z, -1, 1, 4)); };
  all["histogram_even_into"] = [](operands& o) {
    histogram_even_into(o.group, o.z, -1, 1, o.counts);
  };
}

void add_solvers(exercises& all) {
  all["transform_sums_then"] = [](operands& o) {
    transform_sums_then(o.group, zip(reads(o.z)), one_term(), zip(writes(o.result)), keep_first());
  };
  all["stop_flag"] = [](operands& o) { use(stop_flag(o.group)); };
  all["stop_flag::is_raised"] = [](operands& o) { use(o.stop.is_raised()); };
  all["stop_flag::raise"] = all["stop_flag::lower"] = [](operands& o) {
    o.stop.raise();
    evaluate(o.group, zip(updates(o.result)).unless(o.stop), grow());
    o.stop.lower();
    evaluate(o.group, zip(updates(o.result)).unless(o.stop), grow());
  };
  all["cg"] = [](operands& o) { use(cg(o.group, o.prepared, o.x, o.y)); };
  all["solve"] = [](operands& o) {
    use(solve(o.group, o.prepared, o.x, o.y, {.max_iterations = 2}));
  };
  all["minres"] = [](operands& o) {
    use(minres(o.group, o.prepared, o.x, o.y, {.max_iterations = 2}));
  };
  all["gmres"] = [](operands& o) {
    use(gmres(o.group, o.prepared, o.x, o.y, {.max_iterations = 2}));
  };
  all["bicgstab"] = [](operands& o) {
    use(bicgstab(o.group, o.prepared, o.x, o.y, {.max_iterations = 2}));
  };
  all["linear_solver::solve"] = [solver = std::make_shared<cg_solver<double>>()](operands& o) {
    use(solver->solve(o.group, o.prepared, o.x, o.y));
  };
  all["amg"] = [](operands& o) { use(amg<double>(o.group, o.star)); };
  all["amg::refresh"] = [](operands& o) { o.multigrid.refresh(o.group, o.star); };
  all["amg::apply"] = [](operands& o) { o.multigrid.apply(o.group, o.x, o.y); };
  all["amg::level_matrix"] = [](operands& o) { use(o.multigrid.level_matrix(0)); };
  all["amg::prolongator"] = [](operands& o) { use(o.multigrid.prolongator(0)); };
  for (const char* name : {"solve_result::converged", "linear_solver::setup_seconds",
                           "amg::summary", "amg_summary::operator_complexity"}) {
    all[name] = [](operands& o) {
      use(cg_result().converged(), linear_solver<double>().setup_seconds(),
          o.multigrid.summary().operator_complexity());
    };
  }
}

}  // namespace
}  // namespace operation_callables

void operands::copy_raw(const stream& on) {
  const array_shard<double> to = y.shard(0);
  launch(on, "copy raw", to.size, operation_callables::move_one{x.shard(0).data, to.data},
         reads(x.shard(0)), writes(to));
}

void operands::copy_raw_through(const stream& on, void* memory) {
  using operation_callables::move_one;
  const array_shard<double> to = y.shard(0);
  const std::span between(static_cast<double*>(memory), to.size);
  launch(on, "in", to.size, move_one{x.shard(0).data, between.data()}, reads(x.shard(0)),
         writes(between));
  launch(on, "out", to.size, move_one{between.data(), to.data}, reads(between), writes(to));
}

void add_algorithms(exercises& all) {
  using operation_callables::above_zero;
  operation_callables::add_elementwise(all);
  operation_callables::add_reductions(all);
  operation_callables::add_solvers(all);
  all["copy_if"] = [](operands& o) { use(copy_if(o.group, o.x, o.y, above_zero())); };
  all["filter"] = [](operands& o) { use(filter(o.group, o.y, above_zero())); };
  all["remove_if"] = [](operands& o) { use(remove_if(o.group, o.z, above_zero())); };
  all["unique"] = [](operands& o) { use(unique(o.group, o.counts)); };
  all["sort"] = [](operands& o) { sort(o.group, o.z); };
  all["sort_by_key"] = [](operands& o) { sort_by_key(o.group, o.z, o.y); };
}

}  // namespace sharded::test
