#include "bench/cuda/sparse/arguments.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <string>

namespace sharded::bench {
namespace {

constexpr int usage_status = 2;

/// A file stands for itself, and a directory for the matrices in it.
std::vector<std::filesystem::path> matrices_at(const std::filesystem::path& path) {
  if (!std::filesystem::is_directory(path)) {
    return {path};
  }
  std::vector<std::filesystem::path> files;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(path)) {
    if (matrix_name(file) != file.filename().string()) {
      files.push_back(file);
    }
  }
  if (files.empty()) {
    throw CLI::ValidationError(path.string(), "it holds no .mtx or .mtx.gz file");
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

std::string matrix_name(const std::filesystem::path& file) {
  const std::filesystem::path plain = file.extension() == ".gz" ? file.stem() : file.filename();
  return (plain.extension() == ".mtx" ? plain.stem() : file.filename()).string();
}

std::variant<request, int> read_arguments(int argc, const char* const* argv) {
  const std::vector<std::string> known(workload_names.begin(), workload_names.end());
  std::vector<std::string> paths;
  std::vector<std::string> only;
  std::string json;
  CLI::App app("Times the sparse products on two halves of a GPU against cuSPARSE on all of it.",
               "bench_sparse");
  app.add_option("matrices", paths, "Matrix Market files, or directories of them")
      ->check(CLI::ExistingPath);
  app.add_option("--json", json, "Write every figure to this file");
  app.add_option("--only", only, "Run these workloads alone, separated by commas")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember(known));

  request asked;
  try {
    app.parse(argc, argv);
    for (const std::string& path : paths) {
      std::ranges::copy(matrices_at(path), std::back_inserter(asked.files));
    }
  } catch (const CLI::ParseError& failure) {
    return app.exit(failure) == 0 ? 0 : usage_status;
  }
  if (app.count("--json") != 0) {
    asked.json = json;
  }
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (only.empty() || std::ranges::count(only, known[i]) != 0) {
      asked.workloads.insert(static_cast<workload>(i));
    }
  }
  return asked;
}

}  // namespace sharded::bench
