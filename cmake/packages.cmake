# What `cpack` makes of the installed files: an archive, and a Debian package where there is dpkg.

set(CPACK_GENERATOR TGZ)
find_program(SHARDED_DPKG_SHLIBDEPS dpkg-shlibdeps)
mark_as_advanced(SHARDED_DPKG_SHLIBDEPS)
if(SHARDED_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
string(TOLOWER ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_SYSTEM_NAME)
set(CPACK_PACKAGE_VENDOR sharded)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "/__pycache__/" "^${PROJECT_SOURCE_DIR}/build/")

set(CPACK_PACKAGE_DESCRIPTION "Static C++20 libraries, their headers and a CMake package.")
if(TARGET sharded_command)
  string(APPEND CPACK_PACKAGE_DESCRIPTION "\nThe sharded command multiplies and solves with them.")
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cmake (>= 3.25), g++ (>= 4:12) | c++-compiler")

# One file of each thing that a project needs in order to build against these libraries.
find_file(SHARDED_OPENMP_HEADER omp.h HINTS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} REQUIRED)
mark_as_advanced(SHARDED_OPENMP_HEADER)
set(CPACK_SHARDED_NEEDED_FILES ${ZLIB_INCLUDE_DIR}/zlib.h ${SHARDED_OPENMP_HEADER})
if(SHARDED_ENABLE_CUDA)
  list(GET CUDAToolkit_INCLUDE_DIRS 0 sharded_toolkit_headers)
  list(APPEND CPACK_SHARDED_NEEDED_FILES ${CUDAToolkit_NVCC_EXECUTABLE}
       ${sharded_toolkit_headers}/cuda_runtime_api.h)
  string(APPEND CPACK_PACKAGE_DESCRIPTION "\nIt needs the toolkit of CUDA "
         "${CUDAToolkit_VERSION_MAJOR}.${CUDAToolkit_VERSION_MINOR}, or a later minor version.")
endif()
if(SHARDED_ENABLE_CUSPARSE)
  list(APPEND CPACK_SHARDED_NEEDED_FILES ${sharded_toolkit_headers}/cusparse.h)
endif()
if(SHARDED_ENABLE_MPI)
  list(APPEND CPACK_SHARDED_NEEDED_FILES ${MPI_CXX_HEADER_DIR}/mpi.h)
endif()

set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/debian.cmake)
include(CPack)
