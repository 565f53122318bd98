# The targets that users link: sharded::sharded, sharded::cusparse, sharded::mpi and sharded::nccl.

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

add_library(sharded STATIC)
add_library(sharded::sharded ALIAS sharded)
set(sharded_layers core runtime comm array algorithm sparse amg solve io)
list(TRANSFORM sharded_layers PREPEND src/)
sharded_add_sources(sharded ${sharded_layers} backends)
sharded_set_warnings(sharded)
set_target_properties(sharded PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(
  sharded
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/backends)
target_compile_features(sharded PUBLIC cxx_std_20)
target_compile_options(
  sharded PUBLIC "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;--expt-relaxed-constexpr>"
          PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)
# No product is fused into a sum, not even by inlining it into a caller's code at link time.
target_compile_options(sharded PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-lto>"
                                       "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;-Xcompiler=-ffp-contract=off>")
target_compile_definitions(sharded PRIVATE SHARDED_NEVER_FUSES)
target_link_libraries(sharded PUBLIC Threads::Threads PRIVATE ZLIB::ZLIB)
# A row's loop is a few instructions, and a quarter slower where it straddles a cache line.
set_property(SOURCE src/sparse/rows.cu APPEND
             PROPERTY COMPILE_OPTIONS $<$<COMPILE_LANGUAGE:CXX>:-falign-loops=32>)
# The installed package names the runtime that this compiler's code calls, as its user's compiler
# may have another, or none.
target_link_libraries(sharded PRIVATE $<BUILD_INTERFACE:OpenMP::OpenMP_CXX>)

if(SHARDED_ENABLE_CUDA)
  # Not cuda_std_20: CMake 3.25.1 ignores it, and a consumer that has no CUDA language rejects it.
  target_compile_options(sharded PUBLIC $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
  target_link_libraries(sharded PUBLIC CUDA::cudart_static)
  include(${CMAKE_CURRENT_LIST_DIR}/cccl.cmake)
  sharded_include_cccl(sharded PUBLIC)
  # sharded_target_sources reads this, here and in the installed package.
  set_target_properties(sharded PROPERTIES SHARDED_CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}"
                                           EXPORT_PROPERTIES SHARDED_CUDA_ARCHITECTURES)
  set_property(SOURCE src/runtime/factory.cpp APPEND PROPERTY COMPILE_DEFINITIONS
                                                                     SHARDED_HAS_CUDA)
endif()

# Builds src/NAME as sharded::NAME, so that only its users link the vendor's library. They
# see SHARDED_HAS_NAME.
function(sharded_add_opt_in name vendor)
  set(target sharded_${name})
  string(TOUPPER SHARDED_HAS_${name} macro)
  add_library(${target} STATIC)
  add_library(sharded::${name} ALIAS ${target})
  sharded_add_sources(${target} src/${name})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  sharded_set_warnings(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME ${name})
  target_compile_definitions(${target} INTERFACE ${macro})
  target_link_libraries(${target} PUBLIC sharded::sharded ${vendor})
endfunction()

if(SHARDED_ENABLE_CUSPARSE)
  sharded_add_opt_in(cusparse CUDA::cusparse)
endif()

if(SHARDED_ENABLE_MPI)
  # Only the C interface is used.
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI 3 REQUIRED COMPONENTS CXX)
  sharded_add_opt_in(mpi MPI::MPI_CXX)
endif()

if(SHARDED_ENABLE_NCCL)
  include(${CMAKE_CURRENT_LIST_DIR}/nccl.cmake)
  if(NOT TARGET NCCL::NCCL)
    message(FATAL_ERROR "SHARDED_ENABLE_NCCL needs nccl.h and libnccl: install them, or set NCCL_ROOT")
  endif()
  sharded_add_opt_in(nccl NCCL::NCCL)
  target_link_libraries(sharded_nccl PUBLIC sharded::mpi)
  # sharded::mpi refers to this only weakly, so that it also links without NCCL.
  target_link_options(sharded_nccl INTERFACE LINKER:--undefined=sharded_nccl_hooks)
endif()
