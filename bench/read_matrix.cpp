// The library's half of read_matrix.py.
//
//   bench_read_matrix FILE             prints the seconds that reading FILE takes, and its nonzeros
//   bench_read_matrix FILE GENERATOR   writes FILE

#include <sharded/io/generators.hpp>
#include <sharded/io/matrix_market.hpp>

#include <chrono>
#include <exception>
#include <iostream>

int main(int argc, char** argv) {
  try {
    if (argc == 3) {
      sharded::write_matrix_market(argv[1], sharded::generate_matrix<double>(argv[2]));
    } else if (argc == 2) {
      const auto start = std::chrono::steady_clock::now();
      const sharded::host_csr<double> matrix = sharded::read_matrix_market<double>(argv[1]);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      std::cout << taken.count() << ' ' << matrix.nnz() << '\n';
    } else {
      std::cerr << "Run this through bench/read_matrix.py.\n";
      return 2;
    }
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
