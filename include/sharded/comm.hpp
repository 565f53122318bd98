#pragma once

// Communicators whose ranks are places.

#include <sharded/comm/communicator.hpp>
#include <sharded/comm/concepts.hpp>
#include <sharded/comm/transport_kind.hpp>
