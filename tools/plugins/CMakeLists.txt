function(add_plugin name)
  add_library(${name}_plugin MODULE ${ARGN})
  target_include_directories(${name}_plugin PRIVATE ${PROJECT_SOURCE_DIR}/include)
  set_target_properties(${name}_plugin PROPERTIES
    OUTPUT_NAME ${name} PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/rdbkit
    CXX_VISIBILITY_PRESET hidden)
  install(TARGETS ${name}_plugin LIBRARY DESTINATION lib/rdbkit)
endfunction()

add_plugin(sizes sizes.c)
# Shows that plugin.h, and this example, work with older C compilers.
set_target_properties(sizes_plugin PROPERTIES C_STANDARD 99)

add_plugin(mariadb mariadb/commands.cpp mariadb/database.cpp mariadb/plugin.cpp mariadb/tables.cpp)
target_link_libraries(mariadb_plugin PRIVATE PkgConfig::MARIADB)
