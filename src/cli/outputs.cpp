#include "outputs.hpp"

#include <sharded/io/matrix_market.hpp>
#include <sharded/io/output_file.hpp>
#include <sharded/places/place_group.hpp>

#include "input/numpy.hpp"
#include "world.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>
#include <system_error>

namespace sharded::cli {
namespace {

bool same_inode(const std::string& a, const std::string& b) {
  struct stat first{};
  struct stat second{};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/// Whether both name one existing file or pipe. A terminal or /dev/null may be shared freely.
bool same_file(const std::string& a, const std::string& b) {
  return same_inode(a, b) && !std::filesystem::is_character_file(a);
}

/// Whether `path` is a pipe, socket or terminal that a launcher may have put in place of the user's
/// own stream. Writes to it succeed whatever becomes of the text.
bool is_relayed(const std::string& path) {
  std::error_code nameless;
  if (how_launched() == launch::direct || !std::filesystem::exists(path, nameless)) {
    return false;
  }
  return std::filesystem::canonical(path, nameless).empty() ||
         (isatty(STDOUT_FILENO) != 0 && same_inode(path, "/dev/stdout")) ||
         (isatty(STDERR_FILENO) != 0 && same_inode(path, "/dev/stderr"));
}

/// A path to the launcher's own standard input, which it relays to this process. The path is right
/// only where the launcher is this process's parent, as it is on the launcher's machine.
std::string launcher_input() {
  return fmt::format("/proc/{}/fd/{}", getppid(), STDIN_FILENO);
}

bool is_input(const std::string& path, const std::string& input) {
  if (input != "-" && !same_inode(input, "/dev/stdin")) {
    return same_file(path, input);
  }
  return same_file(path, "/dev/stdin") ||
         (how_launched() != launch::direct && same_file(path, launcher_input()));
}

/// Where a file that does not exist yet would be made. `weakly_canonical` alone does not follow a
/// link to such a file.
std::filesystem::path destination(const std::string& path) {
  std::filesystem::path end = std::filesystem::absolute(path);
  while (std::filesystem::is_symlink(end)) {
    end = end.parent_path() / std::filesystem::read_symlink(end);
  }
  return std::filesystem::weakly_canonical(end);
}

bool same_target(const std::string& a, const std::string& b) {
  return std::filesystem::exists(a) ? same_file(a, b) : destination(a) == destination(b);
}

void check_output(const request& wanted, std::string_view flag, const std::string& path) {
  for (const std::optional<std::string>& input :
       {std::optional(wanted.matrix), wanted.vector, wanted.guess, wanted.modes}) {
    if (input && is_input(path, *input)) {
      bad_usage("{}: {:?} is also an input, which would be lost; choose another name", flag, path);
    }
  }
  if (is_relayed(path)) {
    bad_usage("{}: under an MPI launcher, a failed write to {:?} would go unnoticed; name a file",
              flag, path);
  }
  try {
    output_file::check(path);
  } catch (const error& failure) {
    bad_usage("{}: {}", flag, failure.what());
  }
}

void write_trace(const place_group& group, const std::string& path) {
  std::ostringstream timeline;
  sim::write_trace(group, timeline);
  output_file out(path);
  out.write(timeline.view());
  out.commit();
}

}  // namespace

void check_outputs(const request& wanted) {
  if (wanted.out) {
    check_output(wanted, "--out", *wanted.out);
  }
  if (wanted.trace) {
    check_output(wanted, "--trace", *wanted.trace);
  }
  if (wanted.out && wanted.trace && same_target(*wanted.out, *wanted.trace)) {
    bad_usage("--out and --trace both name {:?}; give each its own file", *wanted.out);
  }
}

void write_outputs(const request& wanted, const place_group& group, std::span<const double> result,
                   const progress_line& progress) {
  // An output may be this very terminal, and then the progress line must not be under it.
  const auto announce = [&progress](const std::string& path, std::string_view text) {
    progress.show(std::filesystem::is_character_file(path) ? "" : text);
  };
  if (wanted.out) {
    announce(*wanted.out, "Writing the result");
    if (wanted.out->ends_with(".npy") || wanted.out->ends_with(".npy.gz")) {
      write_npy(*wanted.out, result, wanted.columns);
    } else {
      write_matrix_market(*wanted.out, result, wanted.columns);
    }
  }
  if (wanted.trace) {
    announce(*wanted.trace, "Writing the trace");
    write_trace(group, *wanted.trace);
  }
}

std::FILE* report_stream(const request& wanted) {
  const auto takes_it = [](const std::optional<std::string>& path) {
    return path && same_file(*path, "/dev/stdout");
  };
  return takes_it(wanted.out) || takes_it(wanted.trace) ? stderr : stdout;
}

}  // namespace sharded::cli
