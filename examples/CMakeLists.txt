# Each example is one file, and a test: it must exit with status 0. Further arguments are the counts
# of processes that it runs on.
function(sharded_add_examples pattern)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    sharded_add_program(${name} ${source})
    if(ARGN)
      sharded_link_transports(${name})
      if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[^ ]*address")
        target_link_libraries(${name} PRIVATE open_mpi_leaks)
      endif()
    endif()
    list(JOIN ARGN " " counts)
    sharded_register(${name}
                     "sharded_add_example(${name} [[$<TARGET_FILE:${name}>]] [[${source}]] ${counts})")
  endforeach()
endfunction()

sharded_add_examples(*.cpp)
sharded_add_examples(*.cu)
if(SHARDED_ENABLE_MPI)
  sharded_add_examples(mpi/*.cpp 1 3)
endif()
