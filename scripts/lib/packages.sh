# shellcheck shell=bash
# Finds what a script needs, and installs only what is missing.
#
# A need is PACKAGE:PROBE. The probe is the absolute path of a file, a header if it ends in .h or
# .hpp, or else a program.
# Alternatives are separated by |, the preferred one first.

# shellcheck disable=SC2034  # the scripts that source this file choose among the lists
command_needs=(
  "g++:${CXX:-c++}" cmake:cmake ninja-build:ninja zlib1g-dev:zlib.h libcli11-dev:CLI/CLI.hpp
  libfmt-dev:fmt/format.h nlohmann-json3-dev:nlohmann/json.hpp libarchive-dev:archive.h
)
test_needs=(
  python3:python3 'libcatch2-dev|catch2:catch2/catch_test_macros.hpp|catch2/catch.hpp'
  librapidcheck-dev:rapidcheck.h
)
python_needs=(mpi4py numpy nanobind pytest scipy)
mpi_needs=(openmpi-bin:mpirun 'libopenmpi-dev:mpi/mpi.h|mpi.h')
clang_needs=(
  clang-19:clang++-19 libomp-19-dev:/usr/lib/llvm-19/lib/libomp.so
  libclang-rt-19-dev:/usr/lib/llvm-19/lib/clang/19/include/sanitizer/asan_interface.h
)

say() {
  printf '%s\n' "$*" >&2
}

die() {
  say "$*"
  exit 1
}

# For a mistake on the command line.
refuse() {
  say "$0: $*"
  exit 2
}

has_program() {
  command -v "${1%% *}" >/dev/null
}

has_header() {
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" |
    ${CXX:-c++} -x c++ -E - >/dev/null 2>&1
}

is_header() {
  [[ $1 != /* && ($1 == *.h || $1 == *.hpp) ]]
}

is_met() {
  local probe probes
  IFS='|' read -ra probes <<<"${1#*:}"
  for probe in "${probes[@]}"; do
    if is_header "$probe"; then
      has_header "$probe" && return
    else
      has_program "$probe" && return
      [[ $probe == /* && -f $probe ]] && return
    fi
  done
  return 1
}

# The first of a need's package names that apt knows, else the last.
package_for() {
  local name names
  IFS='|' read -ra names <<<"${1%%:*}"
  for name in "${names[@]}"; do
    if [[ $(apt-cache show "$name" 2>/dev/null) == *Package:* ]]; then
      break
    fi
  done
  printf '%s\n' "$name"
}

install_with_apt() {
  local as_root=(env DEBIAN_FRONTEND=noninteractive) packages=() need
  has_program apt-get || return
  if [[ $(id -u) != 0 ]]; then
    has_program sudo || return
    as_root=(sudo "${as_root[@]}")
  fi
  say "Installing ${*%%:*}"
  # One unreachable repository fails the update, yet the others may have all that is needed.
  "${as_root[@]}" apt-get -qq update >&2 || say "Some package lists could not be updated."
  for need in "$@"; do
    packages+=("$(package_for "$need")")
  done
  "${as_root[@]}" apt-get -qq install -y --no-install-recommends "${packages[@]}" >/dev/null
}

# Where nothing can be installed, a missing program is fatal. A missing header is not, because
# CMake may know of a prefix that the compiler does not search.
require() {
  local missing=() need
  for need in "$@"; do
    is_met "$need" || missing+=("$need")
  done
  if ((${#missing[@]} == 0)) || install_with_apt "${missing[@]}"; then
    return
  fi
  say "Install these, by their Debian and Ubuntu names, or your system's equivalents:"
  for need in "${missing[@]}"; do
    say "  ${need%%:*}, for ${need#*:}"
  done
  for need in "${missing[@]}"; do
    is_header "$need" || exit 1
  done
}
