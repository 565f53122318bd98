#pragma once

#include <sharded/places/place_group.hpp>
#include <sharded/sparse/operands.hpp>

#include <cstddef>

// What every sparse engine must do. Each takes the width of an SpMM, or 1 for an SpMV.
namespace sharded::test {

/// Beta zero over NaN, a first product with beta, and shards with no nonzeros.
void check_product_edges(const place_group& group, sparse_engine engine, std::size_t width = 1);

/// Values and indices edited in place.
void check_product_edits(const place_group& group, sparse_engine engine, std::size_t width = 1);

/// Values, x and y that start at an odd element.
void check_odd_starts(const place_group& group, sparse_engine engine, std::size_t width);

/// x overwritten, and the matrix destroyed and its memory reused, straight after the call.
void check_product_in_flight(const place_group& group, sparse_engine engine, std::size_t width);

/// `prepare` changes nothing, and leaves the product nothing to allocate, even when other widths
/// and the transpose come between.
void check_prepared_products(const place_group& group, sparse_engine engine);

/// Full-mantissa values of a contiguous matrix from the device, doubled and halved by one kernel.
void check_scaling_restores_bits(const place_group& group, sparse_engine engine, std::size_t width);

/// Operands of the wrong shape, and operands that overlap.
void check_product_refusals(const place_group& group, sparse_engine engine);

/// PLAN-5, on a group of two places.
void check_plan_placement(const place_group& group, sparse_engine engine, std::size_t width);

}  // namespace sharded::test
