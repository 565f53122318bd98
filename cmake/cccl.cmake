# Since CUDA 13, libcu++ is in a directory that only nvcc searches by itself. The installed package
# calls this again, for the toolkit of the machine that it is on.
function(sharded_include_cccl target scope)
  foreach(directory IN LISTS CUDAToolkit_INCLUDE_DIRS)
    if(EXISTS ${directory}/cccl)
      target_include_directories(${target} SYSTEM ${scope} $<BUILD_INTERFACE:${directory}/cccl>)
    endif()
  endforeach()
endfunction()
