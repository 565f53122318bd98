// An iteration of GMRES(30) and of BiCGSTAB with Jacobi on two green contexts, against the same
// methods from cuSPARSE and cuBLAS calls on the whole GPU. FP64, on the structured suite.
//
//   bench_krylov
//
// An iteration's time is the difference between a long and a short solve, by the host's clock, over
// the difference in their iterations. The exit status is 1 if a result is wrong or a target is
// missed.

#include <sharded/algorithm/fill.hpp>
#include <sharded/solve.hpp>

#include "bench/support/gpu_setting.hpp"
#include "bench/support/made_ahead.hpp"
#include "bench/support/solver_timing.hpp"
#include "bench/support/sparse_suite.hpp"
#include "bench/support/whole_gpu_blas.cuh"
#include "bench/support/whole_gpu_spmv.hpp"

#include <cmath>
#include <iomanip>
#include <iostream>
#include <map>

namespace sharded::bench {
namespace {

constexpr std::size_t cycle = 30;

/// The usual loops, preconditioned on the right, in which each scalar returns to the host. They run
/// for as many iterations as they are told.
class whole_gpu_krylov {
 public:
  whole_gpu_krylov(const host_csr<double>& A, const std::vector<double>& b)
      : rows_(A.rows),
        n_(static_cast<int>(A.rows)),
        product_(A, b, stream_.get()),
        inverse_(device_copy(inverse_diagonal(A))),
        b_(device_copy(b)),
        x_(device_copy(b)),
        vectors_(device_bytes((cycle + 1) * A.rows * sizeof(double))) {
    product_.prepare(CUSPARSE_SPMV_CSR_ALG1);
  }

  /// In whole cycles, with two passes of classical Gram-Schmidt.
  [[nodiscard]] std::size_t gmres(std::size_t iterations) const {
    check(cudaMemsetAsync(x_.get(), 0, rows_ * sizeof(double), stream_.get()));
    for (std::size_t done = 0; done < iterations; done += cycle) {
      copy(doubles(x_), product_.x());
      product_.multiply_into(vector(0));
      axpy(-1, doubles(b_), vector(0));
      const double first = -normalize(vector(0));
      std::vector<std::vector<double>> columns;
      for (std::size_t j = 0; j < cycle; ++j) {
        multiply_preconditioned(vector(j), vector(j + 1));
        columns.push_back(orthogonalize(j + 1));
      }
      const std::vector<double> y = least_squares(columns, first);
      transfer(doubles(small_), y.data(), y.size());
      gemv(CUBLAS_OP_N, cycle, 1, doubles(small_), 0, product_.y());
      apply_jacobi(stream_.get(), n_, doubles(inverse_), product_.y(), product_.x());
      axpy(1, product_.x(), doubles(x_));
    }
    check(cudaStreamSynchronize(stream_.get()));
    return iterations;
  }

  [[nodiscard]] std::size_t bicgstab(std::size_t iterations) const {
    double* const r = vector(0);
    double* const p = vector(1);
    double* const v = vector(2);
    double* const t = vector(3);
    const double* const shadow = doubles(b_);
    check(cudaMemsetAsync(x_.get(), 0, rows_ * sizeof(double), stream_.get()));
    copy(shadow, r);
    copy(shadow, p);
    double rho = dot(shadow, r);
    std::size_t done = 0;
    for (; done < iterations && dot(r, r) > 0; ++done) {
      multiply_preconditioned(p, v);
      const double alpha = rho / dot(shadow, v);
      axpy(alpha, product_.x(), doubles(x_));
      axpy(-alpha, v, r);
      multiply_preconditioned(r, t);
      const double omega = dot(t, r) / dot(t, t);
      axpy(omega, product_.x(), doubles(x_));
      axpy(-omega, t, r);
      const double next = dot(shadow, r);
      axpy(-omega, v, p);
      scale(next / rho * (alpha / omega), p);
      rho = next;
      axpy(1, r, p);
    }
    check(cudaStreamSynchronize(stream_.get()));
    return done;
  }

  [[nodiscard]] std::vector<double> solution() const {
    std::vector<double> x(rows_);
    transfer(x.data(), doubles(x_), rows_);
    return x;
  }

 private:
  [[nodiscard]] double* vector(std::size_t k) const { return doubles(vectors_) + (k * rows_); }

  void transfer(double* to, const double* from, std::size_t count) const {
    check(cudaMemcpyAsync(to, from, count * sizeof(double), cudaMemcpyDefault, stream_.get()));
    check(cudaStreamSynchronize(stream_.get()));
  }
  void copy(const double* from, double* to) const {
    check(cublasDcopy(blas_.get(), n_, from, 1, to, 1));
  }
  void axpy(double alpha, const double* x, double* y) const {
    check(cublasDaxpy(blas_.get(), n_, &alpha, x, 1, y, 1));
  }
  void scale(double alpha, double* x) const { check(cublasDscal(blas_.get(), n_, &alpha, x, 1)); }
  [[nodiscard]] double dot(const double* x, const double* y) const {
    double result = 0;
    check(cublasDdot(blas_.get(), n_, x, 1, y, 1, &result));
    return result;
  }
  /// With the first vectors as the matrix.
  void gemv(cublasOperation_t op, std::size_t width, double alpha, const double* x, double beta,
            double* y) const {
    check(cublasDgemv(blas_.get(), op, n_, static_cast<int>(width), &alpha, vector(0), n_, x, 1,
                      &beta, y, 1));
  }

  void multiply_preconditioned(const double* v, double* out) const {
    apply_jacobi(stream_.get(), n_, doubles(inverse_), v, product_.x());
    product_.multiply_into(out);
  }

  /// Returns the norm. A dot is quicker than cublasDnrm2.
  double normalize(double* w) const {
    const double norm = std::sqrt(dot(w, w));
    scale(1 / norm, w);
    return norm;
  }

  /// The next vector against the first `width`. Returns its column of the Hessenberg matrix.
  [[nodiscard]] std::vector<double> orthogonalize(std::size_t width) const {
    for (double* const dots : {doubles(small_), doubles(small_) + width}) {
      gemv(CUBLAS_OP_T, width, 1, vector(width), 0, dots);
      gemv(CUBLAS_OP_N, width, -1, dots, 1, vector(width));
    }
    std::vector<double> column(2 * width);
    transfer(column.data(), doubles(small_), column.size());
    for (std::size_t k = 0; k < width; ++k) {
      column[k] += column[width + k];
    }
    column.resize(width);
    column.push_back(normalize(vector(width)));
    return column;
  }

  static std::vector<double> least_squares(std::vector<std::vector<double>> columns, double first) {
    std::vector<double>& y = columns.emplace_back(cycle + 1);
    y[0] = first;
    for (std::size_t j = 0; j < cycle; ++j) {
      const double angle = std::atan2(columns[j][j + 1], columns[j][j]);
      for (std::vector<double>& column : std::span(columns).subspan(j)) {
        const double upper = (std::cos(angle) * column[j]) + (std::sin(angle) * column[j + 1]);
        column[j + 1] = (std::cos(angle) * column[j + 1]) - (std::sin(angle) * column[j]);
        column[j] = upper;
      }
    }
    for (std::size_t j = cycle; j-- != 0;) {
      y[j] /= columns[j][j];
      for (std::size_t k = 0; k < j; ++k) {
        y[k] -= y[j] * columns[j][k];
      }
    }
    return y;
  }

  std::size_t rows_;
  int n_;
  owned<cudaStream_t> stream_ = make_stream();
  whole_gpu_spmv<double> product_;
  std::shared_ptr<void> inverse_;
  std::shared_ptr<void> b_;
  std::shared_ptr<void> x_;
  std::shared_ptr<void> vectors_;
  std::shared_ptr<void> small_ = device_bytes(2 * cycle * sizeof(double));
  owned<cublasHandle_t> blas_ = make_blas(stream_.get());
};

/// Prints a row of the table, and returns the speedup.
double compare_method(const place_group& group, const std::string& name, const problem& task,
                      solver_method method) {
  const std::vector<double>& rhs = task.expected.y();
  const whole_gpu_krylov baseline(task.matrix, rhs);
  const sharded_csr<double> A(group, task.matrix);
  sharded_array<double> b = A.make_vector();
  sharded_array<double> x = A.make_vector();
  b.copy_from_host(rhs);
  std::map<std::size_t, linear_solver<double>> solvers;
  const bool is_gmres = method == solver_method::gmres;
  const contender loop{
      "the loop",
      [&](std::size_t n) { return is_gmres ? baseline.gmres(n) : baseline.bicgstab(n); },
      [&] { return baseline.solution(); }};
  const contender ours{
      "sharded",
      [&](std::size_t most) {
        const solve_options<double> options{.tolerance = 0,
                                            .max_iterations = most,
                                            .preconditioner = preconditioner_kind::jacobi,
                                            .method = method};
        fill(group, x, 0, blocking::no);
        return solvers.try_emplace(most, options).first->second.solve(group, A, b, x).iterations;
      },
      [&] { return x.to_host(); }};
  const std::size_t few = is_gmres ? cycle : 8;
  const std::size_t many = 3 * few;
  std::array<double, 2> residuals{};
  for (std::size_t k = 0; const contender* who : {&loop, &ours}) {
    const bool ran_to_the_end = who->solve(many) == many;
    residuals.at(k) = relative_residual(task.matrix, rhs, who->solution());
    if (!ran_to_the_end || !(residuals.at(k) < 0.1) || residuals.at(k) > 2 * residuals[0]) {
      throw std::runtime_error(who->name + " is wrong on " + name);
    }
    ++k;
  }
  const double theirs = iteration_microseconds(loop, few, many);
  const double own = iteration_microseconds(ours, few, many);
  std::cout << std::setprecision(1) << "| " << name << " | " << to_string(method) << " | " << theirs
            << " | " << own << " | " << std::setprecision(2) << theirs / own << " |\n"
            << std::flush;
  return theirs / own;
}

bool run_krylov() {
  const place_group group = place_group::by_green_contexts(2);
  std::cout << setting_of(group) << ". FP64; times in microseconds.\n"
            << std::fixed
            << "\n| matrix | method | loop | sharded | speedup |\n|---|---|--:|--:|--:|\n";
  std::vector<double> of_gmres;
  std::vector<double> of_bicgstab;
  const std::vector<std::string> names(structured_suite.begin(), structured_suite.end());
  for_each_made_ahead(
      names, &generate_problem, [&](const std::string& name, std::future<problem> made) {
        const problem task = made.get();
        of_gmres.push_back(compare_method(group, name, task, solver_method::gmres));
        of_bicgstab.push_back(compare_method(group, name, task, solver_method::bicgstab));
      });
  std::cout << '\n';
  const std::array met{meets("GMRES(30)", of_gmres, 1.6), meets("BiCGSTAB", of_bicgstab, 1.6)};
  return std::ranges::count(met, false) == 0;
}

}  // namespace
}  // namespace sharded::bench

int main() try {
  return sharded::bench::run_krylov() ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "bench_krylov: " << failure.what() << '\n';
  return 1;
}
