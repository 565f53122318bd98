#pragma once

// Everything that needs no vendor header. CUDA interop is in <sharded/cuda.hpp>, and the cuSPARSE
// engine in <sharded/cusparse.hpp>.

#include <sharded/algorithm/adjacent_difference.hpp>
#include <sharded/algorithm/copy.hpp>
#include <sharded/algorithm/count.hpp>
#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/for_each.hpp>
#include <sharded/algorithm/histogram.hpp>
#include <sharded/algorithm/min_max.hpp>
#include <sharded/algorithm/reduce.hpp>
#include <sharded/algorithm/scan.hpp>
#include <sharded/algorithm/selection.hpp>
#include <sharded/algorithm/sort.hpp>
#include <sharded/algorithm/sum.hpp>
#include <sharded/algorithm/transform.hpp>
#include <sharded/array/device_scalar.hpp>
#include <sharded/array/replicated_array.hpp>
#include <sharded/array/sharded_array.hpp>
#include <sharded/comm/make_communicators.hpp>
#include <sharded/core/config.hpp>
#include <sharded/core/error.hpp>
#include <sharded/core/host_csr.hpp>
#include <sharded/engine/bind_engine.hpp>
#include <sharded/engine/reduce.hpp>
#include <sharded/engine/scan.hpp>
#include <sharded/engine/sort.hpp>
#include <sharded/engine/transform.hpp>
#include <sharded/io/generators.hpp>
#include <sharded/io/host_memory.hpp>
#include <sharded/io/matrix_market.hpp>
#include <sharded/io/output_file.hpp>
#include <sharded/places/graph.hpp>
#include <sharded/places/launch.hpp>
#include <sharded/places/memory_resource.hpp>
#include <sharded/places/place_group.hpp>
#include <sharded/places/place_scope.hpp>
#include <sharded/places/sim.hpp>
#include <sharded/seam/hazard_error.hpp>
#include <sharded/sparse/rebalance.hpp>
#include <sharded/sparse/rows.hpp>
#include <sharded/sparse/sharded_csr.hpp>
#include <sharded/sparse/spmm.hpp>
#include <sharded/sparse/spmv.hpp>
#include <sharded/sparse/timing.hpp>
#include <sharded/sparse/transpose.hpp>
