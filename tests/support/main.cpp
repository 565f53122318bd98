#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
namespace clara = Catch::Clara;
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
namespace clara = Catch::clara;
#endif

#include "tests/support/backends.hpp"
#include "tests/support/settings.hpp"

#include <exception>
#include <iostream>
#include <map>
#include <string>

namespace sharded::test {

run_settings& settings() {
  static run_settings chosen;
  return chosen;
}

namespace {

int run(int argc, char** argv) {
  const std::map<std::string, backend_kind> backends{{"sim", backend_kind::sim},
                                                     {"cuda", backend_kind::cuda}};
  const std::map<std::string, place_kind> kinds{{"green", place_kind::green_context},
                                                {"domains", place_kind::locality_domain},
                                                {"devices", place_kind::device}};
  std::string backend = "sim";
  std::string kind = "green";
  Catch::Session session;
  session.cli(session.cli() | clara::Opt(backend, "sim|cuda")["--backend"]("what runs the tests") |
              clara::Opt(kind, "green|domains|devices")["--place-kind"]("the places on a GPU") |
              clara::Opt(settings().seed, "number")["--seed"]("seeds properties and schedules") |
              clara::Opt(settings().most_cases, "number")["--cases"]("the most of each property"));
  if (const int status = session.applyCommandLine(argc, argv); status != 0) {
    return status;
  }
  if (!backends.contains(backend) || !kinds.contains(kind)) {
    std::cerr << "--backend is sim or cuda, and --place-kind is green, domains or devices\n";
    return 2;
  }
  if (settings().most_cases < 1) {
    std::cerr << "--cases is at least 1\n";
    return 2;
  }
  settings().backend = backends.at(backend);
  settings().kind = kinds.at(kind);
  // Asking for a GPU that is not there fails here, rather than passing the tests that need none.
  static_cast<void>(make_backend(2));

  const int failures = session.run();
  if (failures != 0) {
    std::cerr << "To repeat this run: --backend " << backend << " --place-kind " << kind
              << " --seed " << settings().seed << '\n';
  }
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace sharded::test

int main(int argc, char** argv) {
  try {
    return sharded::test::run(argc, argv);
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
