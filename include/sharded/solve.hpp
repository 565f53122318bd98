#pragma once

// Solvers and their operators.

#include <sharded/solve/amg.hpp>
#include <sharded/solve/linear_operator.hpp>
#include <sharded/solve/options.hpp>
#include <sharded/solve/solvers.hpp>
#include <sharded/sparse.hpp>
