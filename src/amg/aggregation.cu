#include <sharded/algorithm/fill.hpp>
#include <sharded/algorithm/reduce.hpp>
#include <sharded/algorithm/scan.hpp>
#include <sharded/amg/options.hpp>

#include "amg/aggregation.hpp"
#include "amg/owners.hpp"
#include "amg/row_kernels.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

// The roots are a maximal independent set at distance two, found in synchronous rounds with
// priorities that are hashed from the global node. So aggregates cross shards, and ignore the
// split.
namespace sharded::detail::multigrid {
namespace {

// A node's key is its priority until it is decided.
constexpr std::uint32_t not_a_root = 0;
constexpr std::uint32_t root = std::numeric_limits<std::uint32_t>::max();

/// From 1 to 2^31, and different for any 2^31 consecutive nodes.
[[nodiscard]] SHARDED_FN inline std::uint32_t priority_of(std::int64_t node) {
  constexpr std::uint32_t low_bits = 0x7FFFFFFF;
  auto bits = static_cast<std::uint32_t>(node);
  for (const std::uint32_t odd : {0x2545F491U, 0x5851F42DU, 0x4F6CDD1DU}) {
    bits = (bits * odd) & low_bits;
    bits ^= bits >> 15U;
  }
  return bits + 1;
}

/// A node has room for as many strong links as its longest row has entries. Fewer end at this mark.
constexpr std::int32_t end_of_links = -1;
/// No more are kept, so that a dense row costs the rounds little.
constexpr std::size_t most_links = 128;

using link_rows = own_rows<const std::int32_t>;

/// Calls `visit(k, neighbor)` for each.
template <class Visit>
SHARDED_FN void for_each_link(const link_rows& links, std::size_t node, const Visit& visit) {
  const auto row = links[node];
  for (std::size_t k = 0; k < row.length && row.values[k] != end_of_links; ++k) {
    visit(k, static_cast<std::size_t>(row.values[k]));
  }
}

/// 1 for a node that has a mode which is not zero, and otherwise 0.
struct mark_coupled_node {
  std::size_t numbers;

  SHARDED_FN void operator()(std::size_t node, const double* modes, double* marks) const {
    bool any = false;
    for (std::size_t at = node * numbers; at < (node + 1) * numbers; ++at) {
      any = any || modes[at] != 0;
    }
    marks[node] = any ? 1 : 0;
  }
};

/// An entry couples a node to another by what it draws from that one's mode. This undoes the
/// scaling, which would hide half of a jump in the coefficients.
struct scalar_couplings {
  double strong_share;

  template <class Visit>
  SHARDED_FN void operator()(std::size_t node, const matrix_rows& matrix, const double* mode,
                             const Visit& visit) const {
    const sparse_row row = matrix[node];
    const double sign = mode[node] < 0 ? 1 : -1;
    for (std::uint32_t k = 0; mode[node] != 0 && k < row.length; ++k) {
      const auto other = static_cast<std::size_t>(row.columns[k]);
      visit(other, sign * row.value<double>(k) * mode[other]);
    }
  }
};

/// A block couples two nodes by the sum of its squares.
struct block_couplings {
  double strong_share;
  std::size_t block_size;

  template <class Visit>
  SHARDED_FN void operator()(std::size_t node, const matrix_rows& matrix, const double* marks,
                             const Visit& visit) const {
    constexpr std::size_t none = max_sparse_index;
    std::array<sparse_row, max_block_size> rows;  // NOLINT(*-member-init)
    std::array<std::uint32_t, max_block_size> next{};
    for (std::size_t r = 0; r < block_size; ++r) {
      rows[r] = matrix[(node * block_size) + r];
    }
    const auto next_column = [&](std::size_t r) {
      return next[r] < rows[r].length ? static_cast<std::size_t>(rows[r].columns[next[r]]) : none;
    };
    while (true) {
      std::size_t least = none;
      for (std::size_t r = 0; r < block_size; ++r) {
        least = next_column(r) < least ? next_column(r) : least;
      }
      if (least == none) {
        return;
      }
      const std::size_t other =
          static_cast<std::uint32_t>(least) / static_cast<std::uint32_t>(block_size);
      double squares = 0;
      for (std::size_t r = 0; r < block_size; ++r) {
        for (; next_column(r) < (other + 1) * block_size; ++next[r]) {
          squares += square(rows[r].value<double>(next[r]));
        }
      }
      visit(other, squares * marks[node] * marks[other]);
    }
  }
};

/// A link is strong if it has a share of the node's strongest. A node with none cannot be a root.
template <class Couplings>
struct find_strong_links {
  Couplings couplings;

  SHARDED_FN void operator()(std::size_t node, const matrix_rows& matrix, const double* of_node,
                             const own_rows<std::int32_t>& links, const own_rows<float>& weights,
                             std::uint32_t* keys, const index_view& nodes) const {
    double strongest = 0;
    couplings(node, matrix, of_node, [&](std::size_t other, double weight) {
      strongest = other != node && weight > strongest ? weight : strongest;
    });
    const auto row = links[node];
    float* const shares = weights[node].values;
    std::size_t count = 0;
    couplings(node, matrix, of_node, [&](std::size_t other, double weight) {
      if (other != node && weight > 0 && weight >= couplings.strong_share * strongest &&
          count < row.length && count < most_links) {
        row.values[count] = static_cast<std::int32_t>(other);
        shares[count++] = static_cast<float>(weight / strongest);
      }
    });
    if (count < row.length) {
      row.values[count] = end_of_links;
    }
    keys[node] = count != 0 ? priority_of(nodes.global(node)) : not_a_root;
  }
};

[[nodiscard]] SHARDED_FN inline std::uint32_t greatest_nearby(const link_rows& links,
                                                              std::size_t node, std::uint32_t own,
                                                              const std::uint32_t* keys) {
  for_each_link(links, node, [&](std::size_t /*k*/, std::size_t other) {
    own = keys[other] > own ? keys[other] : own;
  });
  return own;
}

/// The greatest key within one link. Keys only fall or become `root`, so two results are final.
struct spread_keys : by_short_rows {
  bool is_first_round;

  SHARDED_FN void operator()(std::size_t node, const link_rows& links, const std::uint32_t* keys,
                             std::uint32_t* nearby) const {
    if (is_first_round || (nearby[node] != root && nearby[node] != not_a_root)) {
      nearby[node] = greatest_nearby(links, node, keys[node], keys);
    }
  }
};

struct decide_roots : by_short_rows {
  SHARDED_FN void operator()(std::size_t node, const link_rows& links, const std::uint32_t* nearby,
                             std::uint32_t* keys) const {
    if (const std::uint32_t key = keys[node]; key != root && key != not_a_root) {
      const std::uint32_t greatest = greatest_nearby(links, node, nearby[node], nearby);
      const std::uint32_t otherwise = greatest == root ? not_a_root : key;
      keys[node] = greatest == key ? root : otherwise;
    }
  }
};

/// The terms count the roots, and the nodes that are not decided.
struct count_keys {
  SHARDED_FN std::array<std::uint32_t, 2> operator()(std::uint32_t key) const {
    return {key == root ? 1U : 0U, key != root && key != not_a_root ? 1U : 0U};
  }
};

struct mark_root {
  SHARDED_FN void operator()(std::size_t node, const std::uint32_t* keys,
                             std::int32_t* marks) const {
    marks[node] = keys[node] == root ? 1 : 0;
  }
};

struct unnumber_others {
  SHARDED_FN void operator()(std::size_t node, const std::uint32_t* keys,
                             std::int32_t* numbers) const {
    numbers[node] = keys[node] == root ? numbers[node] : no_aggregate;
  }
};

/// A node with no aggregate takes that of its strongest link which has one, or of the first such.
struct join_neighbor : by_short_rows {
  SHARDED_FN void operator()(std::size_t node, const link_rows& links,
                             const own_rows<const float>& weights, const std::int32_t* before,
                             std::int32_t* after) const {
    std::int32_t chosen = before[node];
    if (chosen == no_aggregate) {
      const float* const shares = weights[node].values;
      float strongest = 0;
      for_each_link(links, node, [&](std::size_t k, std::size_t other) {
        if (before[other] != no_aggregate && shares[k] > strongest) {
          strongest = shares[k];
          chosen = before[other];
        }
      });
    }
    after[node] = chosen;
  }
};

struct number_locally {
  SHARDED_FN void operator()(std::size_t node, const std::int32_t* global,
                             const index_view& numbering, std::int32_t* local) const {
    local[node] = global[node] != no_aggregate
                      ? static_cast<std::int32_t>(numbering.local(global[node]))
                      : no_aggregate;
  }
};

struct count_link_slots {
  std::size_t block_size;

  SHARDED_FN void operator()(std::size_t node, const matrix_rows& matrix,
                             std::int64_t* counts) const {
    std::uint32_t longest = 0;
    for (std::size_t row = node * block_size; row < (node + 1) * block_size; ++row) {
      longest = matrix[row].length > longest ? matrix[row].length : longest;
    }
    counts[node] = longest < most_links ? longest : std::int64_t{most_links};
  }
};

/// A row for each node, of which only the length matters.
csr_pattern link_storage(const setup_call& call, const index_split& nodes, const level& fine) {
  if (fine.block_size == 1) {
    return fine.matrix.indices();
  }
  csr_pattern storage = pattern_from_counts(
      call, nodes, 1, fine.matrix.shape().color, [&](const sharded_array<std::int64_t>& counts) {
        for_each_in(call, nodes, count_link_slots{fine.block_size}, any_row_of(call, fine.matrix),
                    own_part(counts));
      });
  fill(call.group, as_array<std::int32_t>(storage.colinds), 0, blocking::no);
  return storage;
}

/// Decides every key, and returns the number of roots in each process.
std::vector<std::size_t> find_roots(const setup_call& call, const index_split& nodes,
                                    const index_map& map, const csr_state& links,
                                    const sharded_array<std::uint32_t>& keys) {
  // A round after the last changes nothing, and costs less than asking whether it is needed.
  constexpr std::size_t rounds_per_count = 4;
  const auto nearby = nodes.allocate<std::uint32_t>(call);
  const sharded_array<std::uint32_t> own = keys.slice(map.own().first, map.own().last);
  for (std::size_t round = 1;; ++round) {
    update_ghosts(call, map, keys);
    for_each_in(call, nodes, spread_keys{{}, round == 1}, rows_of<std::int32_t>(links),
                all_of(keys),
                own_part(nearby, round == 1 ? access_mode::write : access_mode::update));
    update_ghosts(call, map, nearby);
    for_each_in(call, nodes, decide_roots{}, rows_of<std::int32_t>(links), all_of(nearby),
                own_part(keys, access_mode::update));
    if (round % rounds_per_count == 0) {
      const auto [roots, undecided] = transform_sums(call.group, zip(reads(own)), count_keys{});
      if (map.sum(call, undecided) == 0) {
        return map.all_gather<std::size_t>(call, roots);
      }
    }
  }
}

/// The global number of this process's first root.
std::size_t first_root(const index_map& nodes, std::span<const std::size_t> roots) {
  if (nodes.owners() == nullptr) {
    return 0;
  }
  if (const std::size_t all = std::reduce(roots.begin(), roots.end()); all > max_sparse_index) {
    fail(error_code::too_large, "amg", all, " aggregates are more than the limit of ",
         max_sparse_index);
  }
  return nodes.owners()->with_sizes(roots, "amg").own_first();
}

/// Chooses the owners of the aggregates, and numbers those that this process's nodes are in.
aggregates number_across(const setup_call& call, const index_split& nodes, const index_map& map,
                         std::span<const std::size_t> roots, std::size_t modes,
                         sharded_array<std::int32_t> global) {
  // A node joins a remote root through a ghost, which is in that aggregate too.
  const distribution& of_nodes = *map.owners();
  std::vector<std::int64_t> used(roots[of_nodes.processes().rank()]);
  std::iota(used.begin(), used.end(), static_cast<std::int64_t>(first_root(map, roots)));
  for (const auto& [first, last] :
       {index_range{0, map.own().first}, index_range{map.own().last, map.size()}}) {
    std::ranges::remove_copy(global.slice(first, last).to_host(call.from.where),
                             std::back_inserter(used), no_aggregate);
  }
  const index_map numbering(
      call,
      of_nodes.with_sizes(gathered_sizes(roots, ceil_div(least_rows_per_process, modes)), "amg"),
      std::move(used));
  auto local = nodes.allocate<std::int32_t>(call);
  for_each_in(call, nodes, number_locally{}, all_of(global), indices_of{&numbering},
              own_part(local));
  return {numbering, std::move(local), std::move(global)};
}

}  // namespace

aggregates aggregate(const setup_call& call, const level& fine, double strong_share) {
  const std::size_t block_size = fine.block_size;
  const index_split nodes = index_split(fine.matrix).in_blocks(block_size);
  const index_map map = fine.rows.in_blocks(call, block_size);
  const csr_pattern storage = link_storage(call, nodes, fine);
  const csr_state links(storage, element_type::of<std::int32_t>(), call.from);
  const csr_state weights(storage, element_type::of<float>(), call.from);
  const auto keys = nodes.allocate<std::uint32_t>(call);
  const auto find_links = [&]<class Couplings>(const Couplings& couplings,
                                               const sharded_array<double>& of_node) {
    for_each_in(call, nodes, find_strong_links<Couplings>{couplings}, any_row_of(call, fine.matrix),
                all_of(of_node), own_values<std::int32_t>(links), own_values<float>(weights),
                own_part(keys), indices_of{&map});
  };
  if (const std::size_t numbers = block_size * fine.mode_count; numbers == 1) {
    find_links(scalar_couplings{strong_share}, fine.modes);
  } else {
    const auto marks = nodes.allocate<double>(call);
    for_each_in(call, nodes, mark_coupled_node{numbers}, all_of(fine.modes), own_part(marks));
    // Each aggregate gives the next level several rows, so they must be larger.
    find_links(block_couplings{square(strong_share / 3), block_size}, marks);
  }

  const std::vector<std::size_t> roots = find_roots(call, nodes, map, links, keys);
  auto of_node = nodes.allocate<std::int32_t>(call);
  for_each_in(call, nodes, mark_root{}, all_of(keys), own_part(of_node));
  exclusive_sum(call.group, of_node.slice(map.own().first, map.own().last), first_root(map, roots),
                blocking::no);
  for_each_in(call, nodes, unnumber_others{}, all_of(keys), own_part(of_node, access_mode::update));
  const auto halfway = nodes.allocate<std::int32_t>(call);
  const auto join = [&](const auto& before, const auto& after) {
    update_ghosts(call, map, before);
    for_each_in(call, nodes, join_neighbor{}, rows_of<std::int32_t>(links), rows_of<float>(weights),
                all_of(before), own_part(after));
  };
  join(of_node, halfway);
  join(halfway, of_node);
  if (map.owners() == nullptr) {
    return {index_map(roots.front()), of_node.slice(0, of_node.size()), std::move(of_node)};
  }
  update_ghosts(call, map, of_node);
  return number_across(call, nodes, map, roots, fine.mode_count, std::move(of_node));
}

}  // namespace sharded::detail::multigrid
