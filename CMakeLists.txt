cmake_minimum_required(VERSION 3.25)
project(
  sharded
  VERSION 1.0.0
  DESCRIPTION "Arrays and sparse matrices spread over the places of a GPU, with a simulator"
  LANGUAGES CXX)

include(cmake/options.cmake)
include(cmake/targets.cmake)
include(cmake/library.cmake)
include(cmake/consumer.cmake)

if(SHARDED_BUILD_COMMAND)
  add_subdirectory(src/cli)
endif()
if(SHARDED_INSTALL)
  include(cmake/install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/packages.cmake)
  endif()
endif()
if(SHARDED_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
if(SHARDED_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(SHARDED_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
