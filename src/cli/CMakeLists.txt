# The sharded command.

find_package(CLI11 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json REQUIRED)

sharded_add_program(sharded_command)
sharded_add_sources(sharded_command .)
set_target_properties(sharded_command PROPERTIES OUTPUT_NAME sharded)
target_compile_definitions(sharded_command PRIVATE SHARDED_VERSION="${PROJECT_VERSION}")
# With fmt's headers alone, the command runs on a machine that has another version of fmt.
target_link_libraries(sharded_command PRIVATE CLI11::CLI11 fmt::fmt-header-only
                                              nlohmann_json::nlohmann_json)
# Optimizing these takes most of the command's build time, and they run once.
set_source_files_properties(arguments.cpp json_report.cpp PROPERTIES COMPILE_OPTIONS -O0)
if(SHARDED_ENABLE_MPI)
  target_link_libraries(sharded_command PRIVATE sharded::mpi)
endif()
