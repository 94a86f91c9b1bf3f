# Code that runs once per job, not per key. It is optimised in about half the time at -O1. The linker may take an
# inline function's out-of-line copy from these files, so a hot loop must not depend on one that they use too.
set(RDBKIT_COLD_SOURCES "^src/(cli|cluster|metrics)/")

# Compiles the sources of each directory together, in groups. Most of a small file's compile time goes to
# parsing the standard headers and optimising the same templates again.
function(group_sources_by_directory target)
  set(max_group_size 12)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${RDBKIT_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE path)
    cmake_path(GET path PARENT_PATH directory)
    string(MAKE_C_IDENTIFIER ${directory} directory)
    get_source_file_property(is_separate ${source} SKIP_UNITY_BUILD_INCLUSION)
    if(is_separate OR NOT RDBKIT_UNITY_BUILD)
      set(compiled_file ${source})
    else()
      list(APPEND sources_in_${directory} ${source})
      list(LENGTH sources_in_${directory} count)
      math(EXPR group_index "(${count} - 1) / ${max_group_size}")
      set(group ${directory}_${group_index})
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
      # Options on a source would take it out of its group, so they go on the file that CMake generates.
      set(compiled_file ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${group}_cxx.cxx)
    endif()
    if(path MATCHES "${RDBKIT_COLD_SOURCES}")
      set_source_files_properties(${compiled_file} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
    endif()
  endforeach()
endfunction()

# Precompiling pays off from about five groups on. The linter precompiles the same header for Clang.
function(precompile_common_headers target)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_precompile_headers(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src/precompiled.h)
    # ccache needs the first option. An unusable precompiled header only slows the build.
    target_compile_options(${target} PRIVATE -fpch-preprocess -Wno-error=invalid-pch)
  endif()
endfunction()
