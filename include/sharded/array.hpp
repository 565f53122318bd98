#pragma once

// Arrays, scalars and replicas.

#include <sharded/array/device_scalar.hpp>
#include <sharded/array/layout.hpp>
#include <sharded/array/pinned_array.hpp>
#include <sharded/array/replicated_array.hpp>
#include <sharded/array/sharded_array.hpp>
