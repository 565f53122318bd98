# shellcheck shell=bash
# Chooses a CMake preset and builds it. Everything printed goes to standard error.

root=$(CDPATH='' cd -- "${BASH_SOURCE[0]%/*}/../.." && pwd)
# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"

# Whether the first version number in a text is at least MAJOR.MINOR.
is_at_least() {
  [[ $1 =~ ([0-9]+)\.([0-9]+) ]] && ((BASH_REMATCH[1] * 1000 + BASH_REMATCH[2] >= $2 * 1000 + $3))
}

has_gpu() {
  [[ $(nvidia-smi -L 2>/dev/null) == *"GPU "[0-9]* ]]
}

has_nvcc() {
  local version
  version=$("${CUDACXX:-nvcc}" --version 2>/dev/null) && is_at_least "${version#*release}" 12 6
}

preset_for_this_machine() {
  if ! has_gpu; then
    echo sim
  elif has_nvcc; then
    echo cuda
  else
    say "There is a GPU, but no nvcc 12.6 or later on the PATH: building without CUDA."
    echo sim
  fi
}

# The build that a test preset runs on. Any other name is left for CMake to judge.
configure_preset_of() {
  python3 -c 'import json, sys
builds = {each["name"]: each.get("configurePreset") for each in json.load(sys.stdin)["testPresets"]}
print(builds.get(sys.argv[1]) or sys.argv[1])' "$1" <"$root/CMakePresets.json"
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || die "$output"
}

# A Python that can build and test the package: python3, or else a virtual environment made for it.
python_for_package() {
  local python venv=$root/build/python
  for python in python3 "$venv/bin/python"; do
    "$python" -c "import ${python_needs[0]}$(printf ', %s' "${python_needs[@]:1}")" 2>/dev/null &&
      command -v "$python" && return
  done
  python3 -c 'import ensurepip' 2>/dev/null || install_with_apt python3-venv:
  quietly python3 -m venv "$venv"
  quietly "$venv/bin/pip" install --no-compile "${python_needs[@]}"
  echo "$venv/bin/python"
}

# Adds to the named array the options of CMake that build the Python package.
add_python_package() {
  local -n list=$1
  local python headers
  python=$(python_for_package) || exit
  headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
  require "python3-dev:$headers/Python.h"
  list+=(-DSHARDED_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$python")
}

# configure PRESET [CMAKE ARGUMENTS]
configure() {
  local options=(--preset "$@")
  is_at_least "$(cmake --version)" 3 25 ||
    die "CMake 3.25 or later is needed; 'pip install cmake' provides one."
  if [[ $1 == cuda* ]]; then
    options+=("-DCMAKE_CUDA_ARCHITECTURES=${CUDAARCHS:-native}")
  fi
  quietly cmake -S "$root" "${options[@]}"
}

# build PRESET [TARGET]. Only a terminal is shown Ninja's line of progress.
build() {
  local command=(cmake --build "$root/build/$1" --target "${2:-all}")
  if [[ -t 2 ]]; then
    "${command[@]}" >&2 || exit 1
    # Erase the two lines that Ninja leaves: its check for new files, and its last step.
    [[ ${TERM:-dumb} == dumb ]] || printf '\033[2A\033[J' >&2
  else
    quietly "${command[@]}"
  fi
}
