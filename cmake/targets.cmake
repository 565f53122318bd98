# What every target of this project has in common.

# Adds the sources under each directory to a target, which takes one such call.
#
#   *.cpp          host code
#   *.cu           code with callables: nvcc builds it if CUDA is on, else the host compiler
#   cuda/*         code that needs CUDA, left out if CUDA is off
#   mpi/*          code that needs MPI, likewise
function(sharded_add_sources target)
  set(sources "")
  foreach(directory IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH directory)
    file(GLOB_RECURSE found CONFIGURE_DEPENDS RELATIVE ${directory} ${directory}/*.cpp
         ${directory}/*.cu)
    if(NOT SHARDED_ENABLE_CUDA)
      list(FILTER found EXCLUDE REGEX "(^|/)cuda/")
    endif()
    if(NOT SHARDED_ENABLE_MPI)
      list(FILTER found EXCLUDE REGEX "(^|/)mpi/")
    endif()
    list(TRANSFORM found PREPEND ${directory}/)
    list(APPEND sources ${found})
  endforeach()
  if(SHARDED_UNITY_BUILD AND SHARDED_UNITY_BUILD_CU)
    sharded_unite_cu(${target} sources)
  endif()
  sharded_add_files(${target} ${sources})
  sharded_unite(${target} ${sources})
endfunction()

# Reading headers is most of the cost of a host source, so those of one directory can be compiled as
# one. A file that differs with the build's options stays apart, so that ccache can share the rest
# between builds. Without CUDA, its .cu files are host sources too.
function(sharded_unite target)
  if(SHARDED_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    if(SHARDED_ENABLE_CUDA OR SHARDED_UNITY_BUILD_CU)
      list(FILTER ARGN INCLUDE REGEX "\\.cpp$")
    endif()
    foreach(source IN LISTS ARGN)
      cmake_path(NORMAL_PATH source OUTPUT_VARIABLE name)
      cmake_path(GET name PARENT_PATH directory)
      cmake_path(GET directory FILENAME group)
      file(STRINGS ${source} switches REGEX "^#.*SHARDED_HAS_")
      if(name MATCHES "\\.cu$")
        file(STRINGS ${source} switches REGEX "^#define ")
      endif()
      if(group STREQUAL "cuda" OR NOT (switches OR name MATCHES "/main\\.cpp$"))
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
      endif()
    endforeach()
  endif()
endfunction()

# Replaces the .cu files in a list by one that includes them, as CMake cannot do for CUDA before
# 3.31. A file that defines a macro to steer its headers stays apart.
function(sharded_unite_cu target list)
  set(text "")
  set(candidates ${${list}})
  list(FILTER candidates INCLUDE REGEX "\\.cu$")
  foreach(source IN LISTS candidates)
    file(STRINGS ${source} macros REGEX "^#define ")
    if(NOT macros)
      string(APPEND text "#include \"${source}\"\n")
      list(REMOVE_ITEM ${list} ${source})
    endif()
  endforeach()
  if(text)
    set(united ${CMAKE_CURRENT_BINARY_DIR}/united/${target}.cu)
    file(CONFIGURE OUTPUT ${united} CONTENT "@text@" @ONLY)
    set(${list} ${${list}} ${united} PARENT_SCOPE)
  endif()
endfunction()

function(sharded_add_files target)
  target_sources(${target} PRIVATE ${ARGN})
  if(NOT SHARDED_ENABLE_CUDA)
    # Only .cu files: the flag that this adds would keep ccache from sharing the others' objects.
    list(FILTER ARGN INCLUDE REGEX "\\.cu$")
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()

# The strict warnings, or the usual ones for a target of tests/.
function(sharded_set_warnings target)
  set(host -Wall -Wextra)
  set(nvcc -Xcompiler=-Wall,-Wextra)
  set(tests ${PROJECT_SOURCE_DIR}/tests)
  cmake_path(IS_PREFIX tests ${CMAKE_CURRENT_SOURCE_DIR} is_test)
  if(NOT is_test)
    list(APPEND host -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast -Wcast-qual
         -Wnon-virtual-dtor -Woverloaded-virtual -Wdouble-promotion -Wformat=2
         -Wimplicit-fallthrough)
    # The host code that nvcc generates does not pass the pedantic and cast warnings.
    string(APPEND nvcc ,-Wshadow,-Wconversion)
  endif()
  if(SHARDED_WARNINGS_AS_ERRORS)
    list(APPEND host -Werror)
    list(APPEND nvcc -Xcompiler=-Werror --Werror=all-warnings)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${host}>"
                                           "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc}>")
endfunction()

# Links sharded::mpi, and sharded::nccl, where the build has them.
function(sharded_link_transports target)
  target_link_libraries(${target} PRIVATE $<TARGET_NAME_IF_EXISTS:sharded::nccl>
                                          $<TARGET_NAME_IF_EXISTS:sharded::mpi>)
endfunction()

# A program of this project, made of the given files.
function(sharded_add_program target)
  add_executable(${target})
  if(ARGN)
    sharded_add_files(${target} ${ARGN})
  endif()
  sharded_set_warnings(${target})
  target_link_libraries(${target} PRIVATE sharded::sharded)
  if(TARGET sharded::cusparse)
    target_link_libraries(${target} PRIVATE sharded::cusparse)
  endif()
endfunction()
