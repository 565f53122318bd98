#pragma once

// The opt-in rung above places: MPI processes as ranks. Link sharded::mpi.

#if !__has_include(<mpi.h>)
#error "<sharded/mpi.hpp> needs the MPI headers; build with SHARDED_ENABLE_MPI"
#endif

#include <sharded/mpi/communicator.hpp>
#include <sharded/mpi/containers.hpp>
#include <sharded/sharded.hpp>
