find_package(Catch2 REQUIRED)
if(Catch2_VERSION VERSION_LESS 2.13)
  message(FATAL_ERROR "The tests need Catch2 2.13 or 3, and found ${Catch2_VERSION}")
endif()
find_package(rapidcheck REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
find_package(ZLIB REQUIRED)

# clang-tidy looks for its rules beside the united sources.
configure_file(.clang-tidy .clang-tidy COPYONLY)

# Tests may include the library's private headers.
add_library(test_headers INTERFACE)
target_include_directories(test_headers INTERFACE ${PROJECT_SOURCE_DIR}
                                                  $<TARGET_PROPERTY:sharded,INCLUDE_DIRECTORIES>)
target_link_libraries(test_headers INTERFACE sharded::sharded Catch2::Catch2 ZLIB::ZLIB
                                             OpenMP::OpenMP_CXX)
if(Catch2_VERSION VERSION_GREATER_EQUAL 3)
  target_compile_definitions(test_headers INTERFACE SHARDED_CATCH2_V3)
endif()
# Optimizing Catch2's macros takes longer than running the tests.
target_compile_options(test_headers INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-O0>
                                              $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O0>)

add_library(test_support OBJECT)
sharded_add_sources(test_support support)
sharded_set_warnings(test_support)
target_link_libraries(test_support PUBLIC test_headers rapidcheck nlohmann_json::nlohmann_json)
if(SHARDED_ENABLE_CUDA)
  set_property(SOURCE support/backends.cpp APPEND PROPERTY COMPILE_DEFINITIONS SHARDED_HAS_CUDA)
endif()

# With no host named, mpiexec would start the tests on the nodes of a batch system's allocation.
if(NOT MPIEXEC_PREFLAGS)
  set(MPIEXEC_PREFLAGS -host localhost)
endif()
configure_file(register.cmake register.cmake @ONLY)

# Has CTest run CODE, a call of a function of register.cmake, when it collects the tests.
function(sharded_register name code)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/register/${name})
  file(GENERATE OUTPUT ${file}-$<CONFIG>.cmake
       CONTENT "include([[${PROJECT_BINARY_DIR}/tests/register.cmake]])\n${code}\n")
  set(config ${CMAKE_BUILD_TYPE})
  if(CMAKE_CONFIGURATION_TYPES)
    set(config [[${CTEST_CONFIGURATION_TYPE}]])
  endif()
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${file}-${config}.cmake)
endfunction()

# A suite is a directory, built as test_NAME. Further arguments are more directories of sources.
function(sharded_add_suite name)
  sharded_add_program(test_${name})
  sharded_add_sources(test_${name} ${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE test_support)
  sharded_register(${name} "sharded_add_catch_tests(${name} [[$<TARGET_FILE:test_${name}>]])")
endfunction()

set(SHARDED_NEWER_CUDA_HEADERS "" CACHE PATH "Also compile the backend with these CUDA headers")
add_subdirectory(compile)
sharded_register(scripts "sharded_add_python_tests(scripts)")
sharded_add_program(bad_cases scripts/bad_cases.cpp)
target_link_libraries(bad_cases PRIVATE test_support)
sharded_add_suite(host)
sharded_add_suite(property)
# The table of operations is compiled in, so that the suite runs from any directory.
set(table ${PROJECT_SOURCE_DIR}/docs/operations.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
file(READ ${table} page)
file(CONFIGURE OUTPUT operations_page.cpp @ONLY CONTENT [[
// NOLINTNEXTLINE(misc-use-internal-linkage)
namespace sharded::test { const char* operations_page() { return R"page(@page@)page"; } }
]])
target_sources(test_property PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/operations_page.cpp)
sharded_add_suite(sim)
if(TARGET sharded_command)
  sharded_add_suite(cli)
  target_link_libraries(test_cli PRIVATE LibArchive::LibArchive)
  add_dependencies(test_cli sharded_command)
endif()
if(SHARDED_ENABLE_CUDA)
  sharded_add_suite(gpu)
endif()
if(SHARDED_ENABLE_CUDA AND SHARDED_NEWER_CUDA_HEADERS)
  # The program's own definitions win over a library's. So this copy of the backend, which has the
  # code for locality domains, replaces the library's, and the double replaces the shared runtime.
  sharded_add_suite(driver ${PROJECT_SOURCE_DIR}/backends/cuda)
  target_include_directories(test_driver SYSTEM BEFORE PRIVATE ${SHARDED_NEWER_CUDA_HEADERS})
  set_property(TARGET test_driver PROPERTY LINK_LIBRARIES CUDA::cudart test_support)
endif()
if(SHARDED_ENABLE_MPI)
  sharded_add_suite(mpi)
  sharded_link_transports(test_mpi)
  add_library(die_at_send MODULE preload/mpi/die_at_send.cpp)
  sharded_set_warnings(die_at_send)
  target_link_libraries(die_at_send PRIVATE MPI::MPI_CXX)
  set_target_properties(die_at_send PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  if(TARGET test_cli)
    add_dependencies(test_cli die_at_send)
  endif()
  add_library(open_mpi_leaks OBJECT compile/mpi/open_mpi_leaks.cpp)
  sharded_set_warnings(open_mpi_leaks)
  foreach(program test_mpi sharded_command)
    if(TARGET ${program} AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=[^ ]*address")
      target_link_libraries(${program} PRIVATE open_mpi_leaks)
    endif()
  endforeach()
endif()

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[^ ]*fuzzer")
  add_executable(fuzz_reader)
  target_link_libraries(fuzz_reader PRIVATE sharded::sharded ZLIB::ZLIB OpenMP::OpenMP_CXX)
  target_include_directories(fuzz_reader PRIVATE ${PROJECT_SOURCE_DIR}
                                                 $<TARGET_PROPERTY:sharded,INCLUDE_DIRECTORIES>)
  target_link_options(fuzz_reader PRIVATE -fsanitize=fuzzer)
  sharded_add_sources(fuzz_reader ${PROJECT_SOURCE_DIR}/src/cli/input)
  find_package(fmt 9 REQUIRED)
  target_link_libraries(fuzz_reader PRIVATE fmt::fmt-header-only LibArchive::LibArchive)
else()
  # Other builds compile its checks, so that they keep up with the library and the lint sees them.
  add_library(fuzz_reader OBJECT)
  target_link_libraries(fuzz_reader PRIVATE test_headers LibArchive::LibArchive)
endif()
sharded_add_sources(fuzz_reader fuzz)
sharded_set_warnings(fuzz_reader)
