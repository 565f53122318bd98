# The sharded command.

# pip cannot install these, and the Python package must not fail for want of them.
if(NOT SKBUILD)
  set(need REQUIRED)
endif()
find_package(CLI11 ${need})
find_package(fmt 9 ${need})
find_package(nlohmann_json ${need})
find_package(LibArchive ${need})
if(NOT (CLI11_FOUND AND fmt_FOUND AND nlohmann_json_FOUND AND LibArchive_FOUND))
  install(PROGRAMS not_built.sh DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME sharded)
  return()
endif()

sharded_add_program(sharded_command)
sharded_add_sources(sharded_command .)
set_target_properties(sharded_command PROPERTIES OUTPUT_NAME sharded)
target_compile_definitions(sharded_command PRIVATE SHARDED_VERSION="${PROJECT_VERSION}")
# With fmt's headers alone, the command runs on a machine that has another version of fmt.
target_link_libraries(sharded_command PRIVATE CLI11::CLI11 fmt::fmt-header-only
                                              nlohmann_json::nlohmann_json
                                              LibArchive::LibArchive ZLIB::ZLIB)
# Optimizing these takes most of the command's build time, and they run once.
set_source_files_properties(arguments.cpp json_report.cpp machine.cpp main.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)
sharded_link_transports(sharded_command)
if(SKBUILD)
  install(TARGETS sharded_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
