#pragma once

// The opt-in rung above places: MPI processes as ranks. Link sharded::mpi.

#if !__has_include(<mpi.h>)
#error "<sharded/mpi.hpp> needs the MPI headers; build with SHARDED_ENABLE_MPI"
#endif

#include <sharded/mpi/distributed_csr.hpp>
#include <sharded/mpi/distributed_vector.hpp>
#include <sharded/mpi/mpi_communicator.hpp>
#include <sharded/mpi/processes.hpp>
#include <sharded/mpi/row_block.hpp>
#include <sharded/sharded.hpp>
