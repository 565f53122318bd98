// A Poisson problem that all processes solve together, and that rank 0 then solves alone, with the
// same bits. docs/tutorials/mpirun.md walks through it.
// Spec: [DOC-11]

#include <sharded/mpi.hpp>

#include <cstddef>
#include <exception>
#include <iomanip>
#include <iostream>
#include <limits>
#include <string>
#include <vector>

using namespace sharded;

namespace {

constexpr const char* problem = "gen:poisson5:100";

/// The same code for a matrix of one process and for one that is spread over many.
solve_result solve_poisson(const place_group& group, const sharded_csr<double>& A,
                           sharded_array<double>& x) {
  sharded_array<double> b = A.make_vector();
  fill(group, b, 1.0);
  fill(group, x, 0.0);
  return solve(group, A, b, x, {.preconditioner = preconditioner_kind::amg});
}

struct answer {
  solve_result result;
  std::vector<double> x;

  friend bool operator==(const answer&, const answer&) = default;
};

answer solve_alone(const place_group& group) {
  const sharded_csr<double> A(group, generate_matrix<double>(problem));
  sharded_array<double> x = A.make_vector();
  const solve_result result = solve_poisson(group, A, x);
  return {result, x.to_host()};
}

/// Only rank 0 gets x.
answer solve_together(const place_group& group, const mpi_communicator& comm) {
  const std::size_t n = generated_shape(problem).rows;
  const auto rank = static_cast<std::size_t>(comm.rank());
  const auto ranks = static_cast<std::size_t>(comm.size());
  const host_csr<double> own_rows =
      generate_matrix<double>(problem, n * rank / ranks, n * (rank + 1) / ranks);

  const distributed_csr<double> A(group, comm, to_row_block(own_rows));
  distributed_vector<double> x = A.make_column_partitioned();
  const solve_result result = solve_poisson(group, A, x);
  return {result, x.gather_to_host()};
}

place_group group_of_this_process() {
  const int gpus = static_cast<int>(place_group::device_count());
  return gpus > 1 ? place_group::by_locality_domains({rank_on_machine(MPI_COMM_WORLD) % gpus})
                  : place_group::automatic();
}

void print(const std::string& title, const answer& found) {
  std::cout << std::setprecision(std::numeric_limits<double>::max_digits10) << title << ": "
            << found.result.iterations << " iterations, x[0] = " << found.x[0] << '\n';
}

bool both_agree() {
  const place_group group = group_of_this_process();
  const mpi_communicator comm(group, MPI_COMM_WORLD);
  const answer together = solve_together(group, comm);
  if (comm.rank() != 0) {
    return together.result.converged();
  }
  const answer alone = solve_alone(group);
  print("With -n " + std::to_string(comm.size()), together);
  print("Alone    ", alone);
  const bool agree = together.result.converged() && together == alone;
  std::cout << (agree ? "Every residual and every element of x is the same.\n" : "Failed.\n");
  return agree;
}

}  // namespace

int main(int argc, char** argv) try {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  const bool agree = both_agree();
  MPI_Finalize();
  return agree ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return MPI_Abort(MPI_COMM_WORLD, 1);  // The other ranks may be waiting for this one.
}
