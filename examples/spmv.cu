// A rebalance and a product, from one source for a GPU and for the simulator.
// Spec: [BAL-8]

#include <sharded/sharded.hpp>

#include <exception>
#include <iostream>

using namespace sharded;

int main() try {
  const place_group group = place_group::automatic();
  sharded_csr<double> A(group, generate_matrix<double>("gen:two-region:65536"));
  auto x = sharded_array<double>::allocate_contiguous(group, A.cols());
  tabulate(group, x, [] SHARDED_FN(std::size_t j) { return 1 / (1 + static_cast<double>(j)); });

  auto before = A.make_row_partitioned();
  spmv(group, A, x, before);
  rebalance(group, A, x);
  auto after = A.make_row_partitioned();
  spmv(group, A, x, after);

  const bool same = before.to_host() == after.to_host();
  std::cout << (same ? "The same bits on both splits.\n" : "The results differ.\n");
  return same ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
