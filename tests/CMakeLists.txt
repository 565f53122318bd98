find_package(Catch2 REQUIRED)
if(Catch2_VERSION VERSION_LESS 2.13)
  message(FATAL_ERROR "The tests need Catch2 2.13 or 3, and found ${Catch2_VERSION}")
endif()
find_package(rapidcheck REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

add_library(test_support OBJECT)
sharded_add_sources(test_support support)
sharded_set_warnings(test_support)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/backends)
target_link_libraries(test_support PUBLIC sharded::sharded Catch2::Catch2 rapidcheck
                                          nlohmann_json::nlohmann_json ZLIB::ZLIB)
# Optimizing Catch2's macros takes longer than running the tests.
target_compile_options(test_support PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-O0>
                                           $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O0>)
if(SHARDED_ENABLE_CUDA)
  set_property(SOURCE support/backends.cpp APPEND PROPERTY COMPILE_DEFINITIONS SHARDED_HAS_CUDA)
endif()

# A suite is a directory, built as test_NAME.
function(sharded_add_suite name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp ${name}/*.cu)
  if(sources)
    sharded_add_program(test_${name})
    sharded_add_sources(test_${name} ${name})
    target_link_libraries(test_${name} PRIVATE test_support)
    add_test(NAME ${name} COMMAND test_${name} ${ARGN})
  endif()
endfunction()

add_subdirectory(compile)
sharded_add_suite(host)
sharded_add_suite(property)
# The table of operations is compiled in, so that the suite runs from any directory.
set(table ${PROJECT_SOURCE_DIR}/docs/operations.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
file(READ ${table} page)
file(CONFIGURE OUTPUT operations_page.cpp @ONLY CONTENT [[
namespace sharded::test { const char* operations_page() { return R"page(@page@)page"; } }
]])
target_sources(test_property PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/operations_page.cpp)
sharded_add_suite(sim)
if(TARGET sharded_command)
  sharded_add_suite(cli)
  add_dependencies(test_cli sharded_command)
endif()
if(SHARDED_ENABLE_CUDA)
  sharded_add_suite(gpu --backend cuda)
endif()
