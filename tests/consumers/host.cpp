// The main job with no callable, which reaches a GPU through the precompiled kernels alone.
// With sharded::cusparse linked, the argument `cusparse` makes that engine multiply.

#include "main_job.hpp"

#if defined(SHARDED_HAS_CUSPARSE)
#include <sharded/cuda.hpp>  // Unused, but it must find libcu++ without nvcc.
#include <sharded/cusparse.hpp>
#endif

#include <span>
#include <string_view>

namespace {

void write_x(const sharded::place_group& /*group*/, sharded::sharded_array<double>& x) {
  std::vector<double> values(x.size());
  for (std::size_t j = 0; j < values.size(); ++j) {
    values[j] = consumer::element_of_x(j);
  }
  x.copy_from_host(values);
}

}  // namespace

int main(int argc, char** argv) {
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  if (arguments.size() == 1) {
    return consumer::main_job(sharded::native_engine(), write_x);
  }
#if defined(SHARDED_HAS_CUSPARSE)
  if (std::string_view(arguments[1]) == "cusparse") {
    return consumer::main_job(sharded::cusparse_engine(), write_x);
  }
#endif
  std::cerr << "This program has no engine named " << arguments[1] << '\n';
  return 2;
}
