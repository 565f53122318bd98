# Someone else's project. It gets sharded in one of three ways:
#
#   -DCMAKE_PREFIX_PATH=PREFIX   installed there, with -DCOMPONENTS="cusparse;mpi" if wanted
#   -DGIT_URL=URL                fetched, with -DFETCH_OPTIONS for FetchContent_Declare
#   -DSUBDIRECTORY=DIRECTORY     from a checkout
#
# The old version is on purpose: sharded must not count on a project's policies.
cmake_minimum_required(VERSION 3.18)
project(consumer LANGUAGES CXX)
enable_testing()

option(CALLABLE "Also build callable.cu, which enables the CUDA language if sharded has CUDA" OFF)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(sharded GIT_REPOSITORY ${GIT_URL} GIT_TAG main ${FETCH_OPTIONS})
  FetchContent_MakeAvailable(sharded)
elseif(SUBDIRECTORY)
  add_subdirectory(${SUBDIRECTORY} sharded)
else()
  find_package(sharded 1.0 REQUIRED COMPONENTS ${COMPONENTS})
endif()

add_executable(host)
sharded_target_sources(host host.cpp)
target_link_libraries(host PRIVATE sharded::sharded)
if(TARGET sharded::cusparse)
  target_link_libraries(host PRIVATE sharded::cusparse)
endif()

if(CALLABLE)
  add_executable(callable)
  sharded_target_sources(callable callable.cu)
  target_link_libraries(callable PRIVATE sharded::sharded)
endif()

if(TARGET sharded::mpi)
  add_executable(ranks ranks.cpp)
  target_link_libraries(ranks PRIVATE sharded::mpi)
endif()

if(TARGET sharded::nccl)
  add_executable(gpu_ranks gpu_ranks.cpp)
  target_link_libraries(gpu_ranks PRIVATE sharded::nccl)
endif()
