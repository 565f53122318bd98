#include <sharded/algorithm/fill.hpp>
#include <sharded/cusparse.hpp>
#include <sharded/places/memory_resource.hpp>
#include <sharded/sparse/algebra.hpp>
#include <sharded/sparse/rebalance.hpp>
#include <sharded/sparse/rows.hpp>
#include <sharded/sparse/spmv.hpp>
#include <sharded/sparse/transpose.hpp>

#include "tests/property/multigrid_support.hpp"
#include "tests/property/operations.hpp"
#include "tests/support/data.hpp"
#include "tests/support/matrices.hpp"

namespace sharded::test {

operands::operands(const place_group& two_places)
    : group(two_places),
      host_matrix(matrix_with_rows<double>(std::vector<std::size_t>(size, 5), size, 1)),
      host(random_values<double>(size, 2)),
      x(sharded_array<double>::allocate_contiguous(group, size)),
      y(sharded_array<double>::allocate(group, size)),
      z(sharded_array<double>::allocate(group, {size - 70, 70}, {.color = 1})),
      narrow(sharded_array<float>::allocate(group, size)),
      counts(sharded_array<std::size_t>::allocate(group, 4)),
      offsets(sharded_array<int>::allocate(group, 4)),
      result(group),
      total(group),
      marker(group, 0),
      stop(group),
      replica((x.copy_from_host(host), group), x),
      prepared(group, host_matrix, {.backing = backing::contiguous}),
      unprepared(group, host_matrix),
      transposed(transpose(group, prepared)),
      assembled(sharded_csr<double>::from_triplets(group, 1, 1, std::vector(size, 0),
                                                   std::vector(size, 0), host)),
      column(group, host_csr<double>{1, 1, {0, 1}, {0}, {2}}),
      doubled(add(group, 1, assembled, 1, assembled)),
      product(spgemm(group, assembled, column)),
      star(group, multigrid::star_graph(size)),
      multigrid(group, star),
      side(group.stream(0, 2)),
      earlier(side.record()),
      other_graph(capture(group, [this] { marker.set(3); })),
      allocation(place_memory_resource(group, 0).allocate_sync(8)) {
  kept_pinned.push_back(pinned_array<double>::allocate(group, 2));
  prepare(group, prepared, x, y);
  prepare_spmm(group, prepared, z, y, 1);
  use(unprepared.lib_state<int>(1));
  offsets.copy_from_host(std::vector{0, 7, 200, 300});
  rewrite(0);
  group.sync();
}

operands::~operands() {
  place_memory_resource(group, 0).deallocate_sync(allocation, 8);
}

void operands::rewrite(std::uint64_t seed) {
  x.copy_from_host(random_values<double>(size, seed + 1));
  y.copy_from_host(random_values<double>(size, seed + 2));
  z.copy_from_host(random_values<double>(size, seed + 3));
  fill(group, counts, size + seed);
  result.set(static_cast<double>(seed) + 0.5);
  total.set(size + 1 + seed);
  scale_rows(group, prepared, x);
  fill(group, narrow, seed);
  assembled.set_values(x);
}

std::vector<double> operands::contents() const {
  std::vector<double> all;
  const auto append = [&all](const auto& values) {
    for (const auto value : values) {
      all.push_back(static_cast<double>(value));
    }
  };
  for (const sharded_array<double>* array : {&x, &y, &z}) {
    append(array->to_host());
  }
  append(counts.to_host());
  append(prepared.to_host().values);
  for (const sharded_csr<double>* matrix : {&transposed, &assembled, &doubled, &product}) {
    append(matrix->to_host().values);
  }
  append(std::array{static_cast<double>(total.get()), result.get(), marker.get()});
  return all;
}

void add_both_forms(exercises& all, const std::string& name,
                    const std::function<void(operands&, blocking)>& call) {
  all[name + ", blocking::no"] = [call](operands& o) { call(o, blocking::no); };
  all[name + ", blocking::yes"] = [call](operands& o) { call(o, blocking::yes); };
}

void add_arrays(exercises& all) {
  using array = sharded_array<double>;
  const auto member = [&all](const std::string& name) -> exercise& {
    return all["sharded_array::" + name];
  };
  member("allocate") = [](operands& o) { o.kept.push_back(array::allocate(o.group, 9)); };
  member("allocate_contiguous") = [](operands& o) {
    o.kept.push_back(array::allocate_contiguous(o.group, 9));
  };
  member("allocate_like") = [](operands& o) { o.kept.push_back(array::allocate_like(o.y)); };
  member("repartition") = [](operands& o) { o.y.repartition(o.group, {1, operands::size - 1}); };
  member("to_host") = [](operands& o) { use(o.y.to_host()); };
  member("gather_to_host") = [](operands& o) { use(o.y.gather_to_host()); };
  member("scatter_from_host") = [](operands& o) { o.y.scatter_from_host(o.host); };
  member("local") =
      member("global_offset") = [](operands& o) { use(o.y.local(), o.y.global_offset()); };
  member("sync") = [](operands& o) { o.y.sync(); };
  member("adopt") = [](operands& o) {
    o.kept.push_back(array::adopt(o.group, {{.data = o.y.shard(0).data, .size = 3}}));
  };
  member("slice") = [](operands& o) { use(o.y.slice(1, 200)); };
  member("size") = member("empty") = member("shard") = member("shard_count") = member("layout") =
      member("is_contiguous") = member("contiguous_data") = [](operands& o) {
        use(o.x.size(), o.x.empty(), o.x.shard(0), o.x.shard_count(), o.x.layout(),
            o.x.is_contiguous(), o.x.contiguous_data());
      };
  add_both_forms(all, "sharded_array::copy_from_host",
                 [](operands& o, blocking mode) { o.y.copy_from_host(o.host, mode); });
  add_both_forms(all, "sharded_array::copy_to_host",
                 [](operands& o, blocking mode) { o.y.copy_to_host(o.host, mode); });
  add_both_forms(all, "copy_between",
                 [](operands& o, blocking mode) { copy_between(o.z, o.y, mode); });
  add_fork_and_join(all, "sharded_array", &operands::y);

  all["pinned_array::allocate"] = [](operands& o) {
    o.kept_pinned.push_back(pinned_array<double>::allocate(o.group, 9));
  };
  all["pinned_array::slice"] = all["pinned_array::size"] = all["pinned_array::empty"] =
      all["pinned_array::data"] = all["pinned_array::read"] =
          all["pinned_array::write"] = [](operands& o) {
            pinned_array<double>& host = o.kept_pinned.front();
            use(host.slice(0, 1), host.size(), host.empty(), host.data(), host.read(),
                host.write());
          };

  all["device_scalar"] = [](operands& o) { use(device_scalar<int>(o.group, 1)); };
  all["device_scalar::get"] = [](operands& o) { use(o.result.get()); };
  all["device_scalar::set"] = [](operands& o) { o.result.set(-4); };
  all["device_scalar::sync"] = [](operands& o) { o.result.sync(); };
  all["device_scalar::data"] = [](operands& o) { use(o.result.data()); };
  add_fork_and_join(all, "device_scalar", &operands::result);

  all["replicated_array"] = [](operands& o) { use(replicated_array(o.group, o.x)); };
  all["replicated_array::refresh"] = [](operands& o) {
    o.replica.refresh(o.z);
    spmv(o.group, o.prepared, o.replica, o.y);
  };
  all["replicated_array::sync"] = [](operands& o) { o.replica.sync(); };
  all["replicated_array::size"] =
      all["replicated_array::on"] = [](operands& o) { use(o.replica.size(), o.replica.on(1)); };
  add_fork_and_join(all, "replicated_array", &operands::replica);
}

void add_matrices(exercises& all) {
  all["spmv, prepared"] = [](operands& o) { spmv(o.group, o.prepared, o.x, o.y, o.result, 0.5); };
  all["spmm, prepared"] = [](operands& o) { spmm(o.group, o.prepared, o.z, o.y, 1); };
  all["spmv, unprepared"] = [](operands& o) { spmv(o.group, o.unprepared, o.x, o.y); };
  all["spmm, unprepared"] = [](operands& o) { spmm(o.group, o.unprepared, o.z, o.y, 1); };
  all["prepare"] = [](operands& o) { prepare(o.group, o.unprepared, o.x, o.y); };
  all["prepare_spmm"] = [](operands& o) { prepare_spmm(o.group, o.unprepared, o.z, o.y, 1); };
  add_both_forms(all, "diagonal",
                 [](operands& o, blocking mode) { diagonal(o.group, o.prepared, o.y, mode); });
  add_both_forms(all, "row_norms", [](operands& o, blocking mode) {
    row_norms(o.group, o.prepared, o.y, norm_kind::two, mode);
  });
  add_both_forms(all, "scale_rows",
                 [](operands& o, blocking mode) { scale_rows(o.group, o.prepared, o.y, mode); });
  add_both_forms(all, "scale_columns",
                 [](operands& o, blocking mode) { scale_columns(o.group, o.prepared, o.x, mode); });
  add_both_forms(all, "refresh_transpose", [](operands& o, blocking mode) {
    refresh_transpose(o.group, o.prepared, o.transposed, mode);
  });
  add_both_forms(all, "refresh_spgemm", [](operands& o, blocking mode) {
    refresh_spgemm(o.group, o.assembled, o.column, o.product, mode);
  });
  add_both_forms(all, "refresh_add", [](operands& o, blocking mode) {
    refresh_add(o.group, o.result, o.assembled, 2, o.assembled, o.doubled, mode);
  });
  add_both_forms(all, "sharded_csr::set_values",
                 [](operands& o, blocking mode) { o.assembled.set_values(o.y, mode); });
  all["spgemm"] = [](operands& o) { use(spgemm(o.group, o.assembled, o.column)); };
  all["add"] = [](operands& o) { use(add(o.group, 1, o.assembled, 1, o.column)); };
  all["sum_duplicates"] = [](operands& o) { use(sum_duplicates(o.group, o.prepared)); };
  all["transpose"] = [](operands& o) { use(transpose(o.group, o.prepared)); };
  all["rebalance"] = [](operands& o) { use(rebalance(o.group, o.prepared, o.x)); };
  all["spmv_shard_times"] = [](operands& o) { use(spmv_shard_times(o.group, o.prepared, o.x)); };
  all["spmm_shard_times"] = [](operands& o) { use(spmm_shard_times(o.group, o.prepared, o.x, 1)); };
  all["sharded_csr"] = [](operands& o) { use(sharded_csr(o.group, o.host_matrix)); };

  const auto member = [&all](const std::string& name) -> exercise& {
    return all["sharded_csr::" + name];
  };
  member("from_device") = [](operands& o) {
    const csr_shard<double> part = o.prepared.shard(0);
    use(sharded_csr<double>::from_device(o.group, part.rows, part.cols, part.nnz, part.offsets,
                                         part.colinds, part.values, part.stream));
  };
  member("adopt") = [](operands& o) {
    const csr_shard<double> part = o.prepared.shard(0);
    use(sharded_csr<double>::adopt(o.group, part.rows, part.cols, part.nnz, part.offsets,
                                   part.colinds, part.values, part.stream));
  };
  member("lib_state, built") = [](operands& o) { use(o.unprepared.lib_state<int>(1)); };
  member("lib_state, unbuilt") = [](operands& o) { use(o.unprepared.lib_state<int>(0)); };
  member("to_host") = [](operands& o) { use(o.prepared.to_host()); };
  member("repartition") = [](operands& o) { o.prepared.repartition(o.group, {7}); };
  member("sync") = [](operands& o) { o.prepared.sync(); };
  member("make_row_partitioned") = [](operands& o) { use(o.prepared.make_row_partitioned()); };
  member("make_column_partitioned") = [](operands& o) {
    use(o.prepared.make_column_partitioned());
  };
  member("make_vector") = [](operands& o) { use(o.prepared.make_vector()); };
  member("from_triplets") = [](operands& o) {
    use(sharded_csr<double>::from_triplets(o.group, 301, 301, o.offsets, o.offsets,
                                           o.y.slice(0, 4)));
  };
  member("set_values, from the host") = [](operands& o) {
    o.prepared.set_values(o.host_matrix.values);
  };
  for (const char* name :
       {"row_offset", "local_rows", "column_offset", "local_cols", "local_nnz", "halo"}) {
    member(name) = [](operands& o) {
      const sharded_csr<double>& A = o.prepared;
      use(A.row_offset(), A.local_rows(), A.column_offset(), A.local_cols(), A.local_nnz(),
          A.halo());
    };
  }
  member("drop_plans") = [](operands& o) { o.prepared.drop_plans(); };
  add_fork_and_join(all, "sharded_csr", &operands::prepared);
  for (const char* name :
       {"rows", "cols", "nnz", "host_offsets", "boundaries", "revision", "shard", "shard_count",
        "has_canonical_format", "is_contiguous", "contiguous_values", "contiguous_colinds",
        "row_layout", "time_balanced_boundaries"}) {
    member(name) = [](operands& o) {
      const sharded_csr<double>& A = o.prepared;
      use(A.revision(), A.rows(), A.cols(), A.nnz(), A.shard(0), A.shard_count(),
          A.has_canonical_format(), A.is_contiguous(), A.contiguous_values(),
          A.contiguous_colinds(), A.row_layout(),
          sharded_csr<double>::time_balanced_boundaries(A.host_offsets(), A.boundaries(), {1, 2}));
    };
  }
  all["rebalance_report::before"] = all["rebalance_report::after"] =
      all["rebalance_report::changed"] = [](operands& /*unused*/) {
        const rebalance_report report{.trials = {split_timing()}};
        use(report.before(), report.after(), report.changed());
      };
  all["native_engine"] = all["cusparse_engine"] =
      all["sparse_engine::name"] = [](operands& /*unused*/) {
        use(native_engine().name());
#if defined(SHARDED_HAS_CUSPARSE)
        use(cusparse_engine().name());
#endif
      };
}

}  // namespace sharded::test
