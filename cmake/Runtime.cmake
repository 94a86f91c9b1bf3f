# Installed programs load libraries from lib/rdbkit/runtime first. Every installation has the compiler's C++
# runtime there, which may be newer than the system's. The tarball has all libraries there, except glibc.
set(runtime_directory lib/rdbkit/runtime)
set(license_directory share/doc/rdbkit/licenses)

# The tarball's rft, which must run on an older glibc than Debian's shared expat does.
find_library(EXPAT_STATIC_LIBRARY libexpat.a)
set(programs ${RDBKIT_TOOLS})
if(EXPAT_STATIC_LIBRARY)
  add_executable(rft_portable EXCLUDE_FROM_ALL tools/rft.cpp tools/arc4random.c)
  set_target_properties(rft_portable PROPERTIES OUTPUT_NAME rft RUNTIME_OUTPUT_DIRECTORY portable)
  # The archive comes first, so --as-needed drops the shared expat.
  target_link_libraries(rft_portable PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,${EXPAT_STATIC_LIBRARY}> rdbkit_rows)
  target_link_options(rft_portable PRIVATE LINKER:--wrap=arc4random_buf)
  list(APPEND programs rft_portable)
endif()

# Unlike DT_RUNPATH, DT_RPATH also applies to indirect dependencies and plug-ins, so no library needs patching.
set_target_properties(${programs} PROPERTIES INSTALL_RPATH $ORIGIN/../${runtime_directory})
set_property(TARGET ${programs} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
# For dpkg-shlibdeps, which examines each file on its own.
set_target_properties(mariadb_plugin PROPERTIES INSTALL_RPATH $ORIGIN/runtime)
# Otherwise CMake reserves space with empty entries, which the loader takes for the working directory.
set_target_properties(${programs} mariadb_plugin PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS ${RDBKIT_TOOLS} RUNTIME DESTINATION bin)
if(TARGET rft_portable)
  install(TARGETS rft_portable RUNTIME DESTINATION bin COMPONENT tarball EXCLUDE_FROM_ALL)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${runtime_directory})
  foreach(soname IN ITEMS libstdc++.so.6 libgcc_s.so.1)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${soname}
      OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    file(REAL_PATH ${library} library)
    file(CREATE_LINK ${library} ${PROJECT_BINARY_DIR}/${runtime_directory}/${soname} SYMBOLIC)
    install(FILES ${library} DESTINATION ${runtime_directory} RENAME ${soname})
    install(CODE "
      if(CMAKE_INSTALL_DO_STRIP)
        execute_process(COMMAND \"${CMAKE_STRIP}\" --strip-unneeded
          \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${runtime_directory}/${soname}\" COMMAND_ERROR_IS_FATAL ANY)
      endif()")
  endforeach()
endif()

# The notices for that runtime, and for the header-only and static libraries that are compiled in.
foreach(package IN ITEMS libstdc++6 libcli11-dev libdragonbox-dev nlohmann-json3-dev)
  if(EXISTS /usr/share/doc/${package}/copyright)
    install(FILES /usr/share/doc/${package}/copyright DESTINATION ${license_directory} RENAME ${package})
  endif()
endforeach()
