# Read by CTest each time that it collects the tests. docs/testing.md describes the names and labels.
#
# Catch2's own catch_discover_tests cannot start a case under mpiexec or, in 2.13, read its tags.

cmake_policy(VERSION 3.25)

set(source_dir [[@PROJECT_SOURCE_DIR@]])
set(binary_dir [[@PROJECT_BINARY_DIR@]])
set(python [[@Python3_EXECUTABLE@]])
set(mpiexec [[@MPIEXEC_EXECUTABLE@;@MPIEXEC_NUMPROC_FLAG@]])
set(mpiexec_preflags [[@MPIEXEC_PREFLAGS@]])
set(mpiexec_postflags [[@MPIEXEC_POSTFLAGS@]])
set(has_cuda @SHARDED_ENABLE_CUDA@)

set(seed 1)
if(NOT "$ENV{SHARDED_SEED}" STREQUAL "")
  set(seed $ENV{SHARDED_SEED})
endif()
set(place_kind green)
if(NOT "$ENV{SHARDED_TEST_PLACE_KIND}" STREQUAL "")
  set(place_kind $ENV{SHARDED_TEST_PLACE_KIND})
endif()

# What each of the labels sim, cpu, gpu and host runs on.
set(backend_of_sim sim)
set(backend_of_cpu cpu)
set(backend_of_gpu cuda)
set(backend_of_host sim)
set(targets sim cpu)
if(has_cuda)
  list(APPEND targets gpu)
endif()

# Gives a test its labels, and what every test has. Further arguments are environment variables.
function(sharded_describe test labels)
  # Two mpiexecs race to make and remove a directory that they share.
  string(MD5 own "${test}")
  set(open_mpi
      OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1
      OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
      OMPI_MCA_pml=ob1 # The ranks are local, and a search for networks would double a test's time.
      OMPI_MCA_orte_tmpdir_base=${binary_dir}/Testing/mpi/${own})
  # Tests share the cores, so a thread that waits must not keep one busy.
  set(environment ${open_mpi} OMP_WAIT_POLICY=passive ${ARGN})
  set_tests_properties("${test}" PROPERTIES LABELS "${labels}" ENVIRONMENT "${environment}"
                       WORKING_DIRECTORY ${source_dir} TIMEOUT 900)
endfunction()

# Runs a program that lists tests as CMake code. If it cannot, that is a test that fails.
function(sharded_discover suite)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE code RESULT_VARIABLE status ERROR_QUIET)
  if(status EQUAL 0 AND code)
    cmake_language(EVAL CODE "${code}")
  else()
    add_test("${suite}: its tests can be listed" ${ARGN})
    set_tests_properties("${suite}: its tests can be listed" PROPERTIES
                         LABELS "sim;cpu;gpu;package" FAIL_REGULAR_EXPRESSION ".*")
  endif()
endfunction()

function(sharded_add_catch_tests suite program)
  sharded_discover(${suite} ${program} --list-for-ctest)
endfunction()

# One case of `program`, once for each backend that its directory allows. Those of the suite mpi run
# on each count of processes.
function(sharded_add_case file name tags)
  string(REGEX REPLACE "^(.*/)?tests/(.*)\\.[a-z]+$" "\\2" file "${file}")
  string(REGEX REPLACE "([][,\\\\\"~])" "\\\\\\1" filter "${name}")
  if(file MATCHES "^(host|driver)/")
    set(targets host)
  elseif(file MATCHES "(^|/)sim/")
    set(targets sim)
  elseif(file MATCHES "(^|/)cpu/")
    set(targets cpu)
  elseif(file MATCHES "(^|/)(gpu|cuda)/")
    set(targets gpu)
  endif()
  # The ranks of one process must share a device.
  set(options "")
  if(file MATCHES "^(property/(communicator.*|rank_algorithms)|gpu/cuda/(cccl|ranks))$")
    set(options --one-device)
  endif()
  foreach(target IN LISTS targets)
    set(counts 1)
    if(file MATCHES "/many_ranks$")
      set(counts 11)
    elseif(file MATCHES "^mpi/cuda/")
      set(counts 2 3)
    elseif(suite STREQUAL "mpi" AND target STREQUAL "cpu")
      set(counts 3) # What depends on the count lies above the backends.
    elseif(suite STREQUAL "mpi")
      set(counts 1 2 3 4)
    endif()
    set(labels ${target})
    if(file MATCHES "(^|/)mpi/")
      list(APPEND labels mpi)
    endif()
    foreach(count IN LISTS counts)
      set(test "${file}: ${name} ${tags} (${target})")
      set(command ${program})
      if(suite STREQUAL "mpi")
        set(test "${file}: ${name} ${tags} (${target}, -n ${count})")
        set(command ${mpiexec} ${count} ${mpiexec_preflags} ${program} ${mpiexec_postflags})
      endif()
      add_test("${test}" ${command} "${filter}" --warn NoAssertions --seed ${seed}
               --backend ${backend_of_${target}} --place-kind ${place_kind} ${options})
      sharded_describe("${test}" "${labels}")
      set_tests_properties("${test}" PROPERTIES PROCESSORS ${count} FAIL_REGULAR_EXPRESSION
                           "No test cases matched;[0-9] skipped")
      # mpiexec gives the status of one process, which could hide another's failure.
      if(NOT suite STREQUAL "mpi")
        set_tests_properties("${test}" PROPERTIES SKIP_RETURN_CODE 77)
      endif()
      if(target STREQUAL "gpu" AND tags MATCHES "\\[serial]")
        set_tests_properties("${test}" PROPERTIES RUN_SERIAL ON)
      endif()
    endforeach()
  endforeach()
endfunction()

# An example, once for each backend. Further arguments are counts of processes to run it on.
function(sharded_add_example name program source)
  file(STRINGS ${source} tags REGEX "^// Spec: ")
  string(REGEX REPLACE ";?// Spec: " "" tags "${tags}")
  foreach(target IN LISTS targets)
    set(environment SHARDED_BACKEND=${backend_of_${target}} SHARDED_SEED=${seed})
    if(NOT ARGN)
      set(test "examples/${name}: it runs ${tags} (${target})")
      add_test("${test}" ${program})
      sharded_describe("${test}" ${target} ${environment})
    endif()
    foreach(count IN LISTS ARGN)
      set(test "examples/mpi/${name}: it runs ${tags} (${target}, -n ${count})")
      add_test("${test}" ${mpiexec} ${count} ${mpiexec_preflags} ${program} ${mpiexec_postflags})
      sharded_describe("${test}" "${target};mpi" ${environment})
      set_tests_properties("${test}" PROPERTIES PROCESSORS ${count})
    endforeach()
  endforeach()
endfunction()

# One file of the Python package's tests, which pytest runs.
function(sharded_add_pytest file interpreter)
  set(directory ${source_dir}/python/tests)
  file(STRINGS ${directory}/${file} tags REGEX "^# Spec: ")
  string(REPLACE "# Spec: " "" tags "${tags}")
  if(file MATCHES "^gpu/")
    list(FILTER targets INCLUDE REGEX gpu)
  elseif(file MATCHES "^command/")
    list(FILTER targets INCLUDE REGEX cpu) # Reading a file is the same on every backend.
  elseif(file MATCHES "^mpi/")
    list(REMOVE_ITEM targets sim) # It is slow, and the tests in C++ have checked the streams.
    set(mpi mpi)
  endif()
  foreach(target IN LISTS targets)
    set(test "python/${file}: it passes ${tags} (${target})")
    add_test("${test}" ${interpreter} -m pytest -q ${directory}/${file})
    sharded_describe("${test}" "${target};python;${mpi}" SHARDED_BACKEND=${backend_of_${target}}
                     SHARDED_BUILD_DIR=${binary_dir} PYTHONPATH=${binary_dir}/python:${directory})
  endforeach()
endfunction()

function(sharded_add_python_tests suite)
  set(command ${python} ${source_dir}/tests/support/unittest_case.py ${source_dir}/tests/${suite})
  set(ENV{SHARDED_BUILD_DIR} ${binary_dir})
  sharded_discover(${suite} ${command})
endfunction()

# The files package_*.py install, pack or fetch the library, and build a project on it.
function(sharded_add_python_case id tags)
  string(REGEX REPLACE "^(test_)?([^.]+)\\..*\\.test_" "${suite}/\\2: " test "${id} ${tags}")
  string(STRIP "${test}" test)
  add_test("${test}" ${command} ${id})
  if(id MATCHES "^package_")
    sharded_describe("${test}" package SHARDED_BUILD_DIR=${binary_dir})
  else()
    sharded_describe("${test}" ${suite} SHARDED_BUILD_DIR=${binary_dir})
  endif()
  # The slowest tests are among these, and CTest starts those with a cost first.
  set_tests_properties("${test}" PROPERTIES SKIP_RETURN_CODE 77 COST 10)
endfunction()
