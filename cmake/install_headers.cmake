# Read by `cmake --install`, so that the list of headers is never older than their #include lines.

cmake_policy(VERSION 3.25)

# sharded_install_headers(FROM TO HEADER...)
#
# Installs these headers and all that they include, under any #if. The others are private.
function(sharded_install_headers from to)
  if(NOT IS_ABSOLUTE ${to})
    set(to ${CMAKE_INSTALL_PREFIX}/${to})
  endif()
  set(pending ${ARGN})
  set(installed "")
  while(pending)
    list(POP_FRONT pending header)
    if(NOT header IN_LIST installed)
      list(APPEND installed ${header})
      cmake_path(GET header PARENT_PATH directory)
      file(INSTALL ${from}/${header} DESTINATION ${to}/${directory} TYPE FILE)
      file(STRINGS ${from}/${header} lines REGEX "^ *# *include *<sharded/")
      string(REGEX MATCHALL "<sharded/[^>]+" included "${lines}")
      list(TRANSFORM included REPLACE "<" "")
      list(APPEND pending ${included})
    endif()
  endwhile()
  # This becomes install_manifest.txt.
  return(PROPAGATE CMAKE_INSTALL_MANIFEST_FILES)
endfunction()
