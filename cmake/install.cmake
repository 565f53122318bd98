# What `cmake --install` puts in a prefix. No installed file names that prefix.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(sharded_package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/sharded)
set(sharded_components "")
set(sharded_absent_headers "")
foreach(component cuda cusparse mpi nccl)
  string(TOUPPER SHARDED_ENABLE_${component} switch)
  if(${switch})
    list(APPEND sharded_components ${component})
  else()
    list(APPEND sharded_absent_headers REGEX "/include/sharded/${component}(\\.hpp)?$" EXCLUDE)
  endif()
endforeach()

# Each library is exported alone, so that only a project that asks for it must find its vendor's.
foreach(target sharded sharded_cusparse sharded_mpi sharded_nccl)
  if(TARGET ${target})
    install(TARGETS ${target} EXPORT ${target} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(EXPORT ${target} NAMESPACE sharded:: FILE ${target}-targets.cmake
            DESTINATION ${sharded_package_directory})
  endif()
endforeach()

if(TARGET sharded_command)
  # These are shared, and often lie where the loader does not look.
  if(SHARDED_ENABLE_CUSPARSE OR SHARDED_ENABLE_NCCL)
    set_target_properties(sharded_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
  install(TARGETS sharded_command)
endif()

install(DIRECTORY include/sharded TYPE INCLUDE ${sharded_absent_headers})

list(GET OpenMP_CXX_LIB_NAMES 0 sharded_openmp_name)
file(REAL_PATH ${OpenMP_${sharded_openmp_name}_LIBRARY} sharded_openmp_file)
cmake_path(GET sharded_openmp_file FILENAME sharded_openmp_file)
set(sharded_config ${PROJECT_BINARY_DIR}/package/sharded-config)
configure_file(cmake/sharded-config.cmake.in ${sharded_config}.cmake @ONLY)
write_basic_package_version_file(${sharded_config}-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${sharded_config}.cmake ${sharded_config}-version.cmake cmake/cccl.cmake
              cmake/consumer.cmake cmake/nccl.cmake DESTINATION ${sharded_package_directory})
