# Read by `cpack`: the fields of the Debian package that depend on who packs it, and where.

if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

# As for Debian's own tools, the maintainer is whoever makes the package.
if(NOT CPACK_DEBIAN_PACKAGE_MAINTAINER)
  set(CPACK_DEBIAN_PACKAGE_MAINTAINER "$ENV{DEBFULLNAME}")
  if(NOT CPACK_DEBIAN_PACKAGE_MAINTAINER)
    set(CPACK_DEBIAN_PACKAGE_MAINTAINER ${CPACK_PACKAGE_NAME})
  endif()
  if(NOT "$ENV{DEBEMAIL}" STREQUAL "")
    string(APPEND CPACK_DEBIAN_PACKAGE_MAINTAINER " <$ENV{DEBEMAIL}>")
  endif()
endif()

# dpkg-shlibdeps sees what the command loads, but not what a static library was built against. MPI
# and CUDA each come under several names, so dpkg is asked which ones these were.
set(depends ${CPACK_DEBIAN_PACKAGE_DEPENDS})
foreach(file IN LISTS CPACK_SHARDED_NEEDED_FILES)
  get_filename_component(file ${file} REALPATH)
  execute_process(COMMAND dpkg-query --search ${file} OUTPUT_VARIABLE owner ERROR_QUIET)
  if(owner MATCHES "(^|\n)([a-z0-9+.-]+)[:,]")
    list(APPEND depends ${CMAKE_MATCH_2})
  else()
    message(WARNING "No Debian package holds ${file}, so this one cannot depend on it.")
  endif()
endforeach()
list(REMOVE_DUPLICATES depends)
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
