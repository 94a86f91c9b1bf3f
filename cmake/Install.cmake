# What `cmake --install` and the packages hold. The programs find conf/ and lib/rdbkit/ beside their bin/.
include(CMakePackageConfigHelpers)

include(${CMAKE_CURRENT_LIST_DIR}/Runtime.cmake)
# tar's /usr/sbin/rmt comes first in root's PATH.
file(CREATE_LINK rmt ${PROJECT_BINARY_DIR}/rdbkit-rmt SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/rdbkit-rmt DESTINATION bin)
install(DIRECTORY conf/ DESTINATION conf COMPONENT portable)
install(DIRECTORY conf/ DESTINATION share/rdbkit COMPONENT debian EXCLUDE_FROM_ALL PATTERN redis-rdb-cli.conf EXCLUDE)
install(FILES conf/redis-rdb-cli.conf DESTINATION /etc/rdbkit COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES conf/rst@.service DESTINATION lib/systemd/system COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/rdbkit)
install(DIRECTORY docs DESTINATION share/doc/rdbkit)

install(TARGETS rdbkit EXPORT rdbkit ARCHIVE DESTINATION lib FILE_SET HEADERS DESTINATION include)
install(EXPORT rdbkit NAMESPACE rdbkit:: FILE rdbkit-targets.cmake DESTINATION lib/cmake/rdbkit)
write_basic_package_version_file(rdbkit-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/rdbkit-config.cmake cmake/LibraryDependencies.cmake ${PROJECT_BINARY_DIR}/rdbkit-config-version.cmake
  DESTINATION lib/cmake/rdbkit)

# Each program writes its own man page and completions, which a cross build cannot run.
function(generate tool kind path)
  set(file ${PROJECT_BINARY_DIR}/${path})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  add_custom_command(TARGET ${tool} POST_BUILD COMMAND ${tool} --generate ${kind} > ${file} BYPRODUCTS ${file})
  install(FILES ${file} DESTINATION ${folder})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  foreach(tool IN LISTS RDBKIT_TOOLS)
    generate(${tool} man share/man/man1/${tool}.1)
    generate(${tool} bash share/bash-completion/completions/${tool})
    generate(${tool} zsh share/zsh/vendor-completions/_${tool})
    generate(${tool} fish share/fish/vendor_completions.d/${tool}.fish)
  endforeach()
endif()

# CPack makes the .deb. scripts/package makes the tarball, with scripts/lib/bundle.py.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The rdbkit project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Convert, back up, migrate, sync and verify Redis and Valkey data")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_COMPONENTS_ALL Unspecified debian)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, tzdata")
file(WRITE ${PROJECT_BINARY_DIR}/conffiles "/etc/rdbkit/redis-rdb-cli.conf\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/conffiles)
include(CPack)
