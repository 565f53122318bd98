# Defines NCCL::NCCL if NCCL is found, here and in the installed package. NCCL has no CMake package.

set(sharded_nccl_hints ${NCCL_ROOT} $ENV{NCCL_ROOT} ${CUDAToolkit_LIBRARY_ROOT})
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${sharded_nccl_hints} PATH_SUFFIXES include)
# PyPI's package has only the versioned name.
find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${sharded_nccl_hints} PATH_SUFFIXES lib)
if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY AND NOT TARGET NCCL::NCCL)
  add_library(NCCL::NCCL SHARED IMPORTED)
  set_target_properties(NCCL::NCCL PROPERTIES IMPORTED_LOCATION ${NCCL_LIBRARY}
                                              INTERFACE_INCLUDE_DIRECTORIES ${NCCL_INCLUDE_DIR})
endif()
