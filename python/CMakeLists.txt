# The Python package. It can be imported from this directory of the build, and pip installs it.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(sharded_python NB_SUPPRESS_WARNINGS)
# The lint reads these commands, and nanobind's own sources are not ours.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
sharded_add_sources(sharded_python bindings)
sharded_set_warnings(sharded_python)
target_compile_definitions(sharded_python PRIVATE SHARDED_VERSION="${PROJECT_VERSION}")
target_link_libraries(sharded_python PRIVATE sharded::sharded)
sharded_link_transports(sharded_python)
# PyTorch and CuPy bring CUDA runtimes of their own.
target_link_options(sharded_python PRIVATE LINKER:--exclude-libs,ALL)

set(package ${CMAKE_CURRENT_BINARY_DIR}/sharded)
set_target_properties(sharded_python PROPERTIES OUTPUT_NAME _core
                                                LIBRARY_OUTPUT_DIRECTORY $<1:${package}>)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS sharded/*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  set_target_properties(sharded_python PROPERTIES INSTALL_RPATH_USE_LINK_PATH ${SHARDED_ENABLE_MPI})
  install(TARGETS sharded_python DESTINATION sharded)
endif()
if(SHARDED_BUILD_TESTS)
  add_subdirectory(tests)
endif()
