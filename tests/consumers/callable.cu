// The main job with a callable, which nvcc turns into a kernel of this program.

#include "main_job.hpp"

namespace {

void write_x(const sharded::place_group& group, sharded::sharded_array<double>& x) {
  tabulate(group, x, [] SHARDED_FN(std::size_t j) { return consumer::element_of_x(j); });
}

}  // namespace

int main() {
  return consumer::main_job(sharded::native_engine(), write_x);
}
