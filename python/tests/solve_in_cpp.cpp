// Writes the bytes of the x for a generated A, with A times ones as b.

#include <sharded/algorithm/fill.hpp>
#include <sharded/io.hpp>
#include <sharded/solve.hpp>
#include <sharded/sparse/spmv.hpp>

#include <cstdio>

int main(int /*argc*/, char** argv) {
  using namespace sharded;
  const place_group group = place_group::automatic();
  const sharded_csr<double> A(group, generate_matrix<double>(argv[1]));
  sharded_array<double> b = A.make_vector();
  sharded_array<double> x = A.make_vector();
  fill(group, x, 1);
  spmv(group, A, x, b);
  fill(group, x, 0);
  const bool converged = solve(group, A, b, x).converged();
  const std::vector<double> host = x.to_host();
  return converged && std::fwrite(host.data(), sizeof(double), host.size(), stdout) != 0 ? 0 : 1;
}
