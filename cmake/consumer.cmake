# What a project that uses sharded may call. The installed package holds this file too.

# sharded_target_sources(TARGET FILE...)
#
# Adds sources to a target. Its .cu files are built by nvcc if sharded has CUDA, for the library's
# architectures, and otherwise by the host compiler, for the simulator. It is a macro because it may
# have to enable CUDA in the caller's directory.
macro(sharded_target_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  set(sharded_cu_files ${ARGN})
  list(FILTER sharded_cu_files INCLUDE REGEX "\\.cu$")
  get_target_property(sharded_architectures sharded::sharded SHARDED_CUDA_ARCHITECTURES)
  if(sharded_cu_files AND sharded_architectures)
    if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
      # The toolkit was found, but its nvcc need not be on the PATH.
      set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
    endif()
    enable_language(CUDA)
    set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${sharded_architectures}")
  elseif(sharded_cu_files)
    set_property(SOURCE ${sharded_cu_files} TARGET_DIRECTORY ${target} PROPERTY LANGUAGE CXX)
    # CMake adds this flag itself only in a project that asks for version 3.20 or later.
    set_property(SOURCE ${sharded_cu_files} TARGET_DIRECTORY ${target} APPEND
                 PROPERTY COMPILE_OPTIONS -xc++)
  endif()
endmacro()
