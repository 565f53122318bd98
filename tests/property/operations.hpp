#pragma once

#include <sharded/array/device_scalar.hpp>
#include <sharded/array/pinned_array.hpp>
#include <sharded/array/replicated_array.hpp>
#include <sharded/places/graph.hpp>
#include <sharded/solve/amg.hpp>
#include <sharded/sparse/sharded_csr.hpp>

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

// A call of each entry of docs/operations.md.
namespace sharded::test {

/// The text of that page.
[[nodiscard]] const char* operations_page();

/// Something of every kind for a call to use, on a group of two places.
struct operands {
  static constexpr std::size_t size = 300;

  explicit operands(const place_group& two_places);
  operands(const operands&) = delete;
  operands& operator=(const operands&) = delete;
  ~operands();

  /// Gives the inputs other values.
  void rewrite(std::uint64_t seed);
  /// All that a call can change. Blocks.
  [[nodiscard]] std::vector<double> contents() const;
  /// Copies the first shard of x to y's, as a kernel of the caller's that nothing orders.
  void copy_raw(const stream& on);
  /// The same through this memory, which has room for it.
  void copy_raw_through(const stream& on, void* memory);

  const place_group& group;
  host_csr<double> host_matrix;
  std::vector<double> host;
  sharded_array<double> x;  ///< Contiguous.
  sharded_array<double> y;
  sharded_array<double> z;  ///< Of another split and color.
  sharded_array<float> narrow;
  sharded_array<std::size_t> counts;
  sharded_array<int> offsets;  ///< Of three segments.
  device_scalar<double> result;
  device_scalar<std::size_t> total;
  device_scalar<double> marker;
  stop_flag stop;  ///< Lowered.
  replicated_array<double> replica;
  sharded_csr<double> prepared;  ///< Contiguous. For x and y, as vectors and as one column.
  sharded_csr<double> unprepared;
  sharded_csr<double> transposed;
  sharded_csr<double> assembled;  ///< Of one row, from as many triplets as y has elements.
  sharded_csr<double> column;
  sharded_csr<double> doubled;  ///< `assembled` plus itself.
  sharded_csr<double> product;  ///< `assembled` times `column`.
  sharded_csr<double> star;     ///< A Laplacian that shrinks to one row.
  amg<double> multigrid;        ///< Of that.
  stream side;                  ///< Pooled, and no container's.
  event earlier;
  graph other_graph;
  void* allocation;  ///< Of place 0, or null.
  std::vector<sharded_array<double>> kept;
  std::vector<pinned_array<double>> kept_pinned;  ///< Starts with one.
};

using exercise = std::function<void(operands&)>;
/// By "name", or "name, form".
using exercises = std::map<std::string, exercise, std::less<>>;

/// Adds the forms "blocking::no" and "blocking::yes".
void add_both_forms(exercises& all, const std::string& name,
                    const std::function<void(operands&, blocking)>& call);

void add_algorithms(exercises& all);
void add_arrays(exercises& all);
void add_matrices(exercises& all);
void add_places(exercises& all);
void add_ranks(exercises& all);

/// Keeps the compiler from warning of a result that is dropped.
template <class... Results>
void use(const Results&... /*results*/) noexcept {}

/// Adds `name::fork_from` and `name::join_into`, each of which orders a raw copy on a side stream.
template <class Member>
void add_fork_and_join(exercises& all, const std::string& name, Member container) {
  all[name + "::fork_from"] = all[name + "::join_into"] = [container](operands& o) {
    std::invoke(container, o).join_into(o.side);
    o.copy_raw(o.side);
    std::invoke(container, o).fork_from(o.side);
  };
}

}  // namespace sharded::test
