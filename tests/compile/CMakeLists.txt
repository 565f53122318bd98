find_package(Python3 COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME compile COMMAND Python3::Interpreter -m unittest
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(compile PROPERTIES ENVIRONMENT SHARDED_BUILD_DIR=${PROJECT_BINARY_DIR})
endif()

# An older toolkit leaves out the code and the tests for locality domains, and the test of CUB's
# environments. This compiles them.
set(SHARDED_NEWER_CUDA_HEADERS "" CACHE PATH "Also compile the backend with these CUDA headers")
if(SHARDED_ENABLE_CUDA AND SHARDED_NEWER_CUDA_HEADERS)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/backends/cuda/*.cpp)
  add_library(newer_cuda_backend OBJECT cuda/has_locality_domains.cpp ${sources})
  sharded_unite(newer_cuda_backend ${sources})
  sharded_set_warnings(newer_cuda_backend)
  target_compile_features(newer_cuda_backend PRIVATE cxx_std_20)
  target_compile_options(newer_cuda_backend PRIVATE -O0)
  target_include_directories(newer_cuda_backend PRIVATE ${PROJECT_SOURCE_DIR}/src
                                                        ${PROJECT_SOURCE_DIR}/backends)
  target_include_directories(newer_cuda_backend SYSTEM PRIVATE ${SHARDED_NEWER_CUDA_HEADERS})
  target_sources(newer_cuda_backend PRIVATE ../gpu/cuda/driver.cpp)
  target_include_directories(newer_cuda_backend PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(newer_cuda_backend PRIVATE Catch2::Catch2)

  add_library(newer_cccl OBJECT ../gpu/cuda/memory_resource.cu)
  target_link_libraries(newer_cccl PRIVATE test_support)
  target_include_directories(newer_cccl BEFORE PRIVATE ${SHARDED_NEWER_CUDA_HEADERS}/cccl)
endif()

# The Python tests compile these files. This target is never built: it tells the lint how to.
file(GLOB callers CONFIGURE_DEPENDS api/*.cpp ../consumers/host.cpp ../consumers/callable.cu)
add_library(callers OBJECT EXCLUDE_FROM_ALL)
target_link_libraries(callers PRIVATE sharded::sharded)
if(SHARDED_ENABLE_CUSPARSE)
  list(APPEND callers api/cuda/interop.cpp)
  target_link_libraries(callers PRIVATE sharded::cusparse)
endif()
if(SHARDED_ENABLE_MPI)
  file(GLOB mpi_callers CONFIGURE_DEPENDS api/mpi/*.cpp ../consumers/ranks.cpp)
  list(APPEND callers ${mpi_callers})
  target_link_libraries(callers PRIVATE sharded::mpi)
endif()
sharded_target_sources(callers ${callers})
sharded_set_warnings(callers)
