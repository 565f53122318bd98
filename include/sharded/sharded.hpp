#pragma once

// Everything that needs no vendor header. CUDA interop is in <sharded/cuda.hpp>, and the cuSPARSE
// engine in <sharded/cusparse.hpp>.

#include <sharded/algorithm.hpp>
#include <sharded/array.hpp>
#include <sharded/comm.hpp>
#include <sharded/io.hpp>
#include <sharded/places.hpp>
#include <sharded/solve.hpp>
#include <sharded/sparse.hpp>
