# What a project that uses sharded may call.

# sharded_target_sources(TARGET FILE...)
#
# Adds sources to a target. Its .cu files are built by nvcc if sharded has CUDA, and otherwise by the
# host compiler, for the simulator. It is a macro because it may have to enable CUDA in the caller's
# directory.
macro(sharded_target_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  if(SHARDED_ENABLE_CUDA)
    enable_language(CUDA)
    get_target_property(sharded_architectures sharded CUDA_ARCHITECTURES)
    set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${sharded_architectures}")
  else()
    foreach(sharded_source IN ITEMS ${ARGN})
      if(sharded_source MATCHES "\\.cu$")
        set_source_files_properties(${sharded_source} PROPERTIES LANGUAGE CXX)
      endif()
    endforeach()
  endif()
endmacro()
