# Clang serves only the linter and the fuzzers, and then uses GCC's standard library.
foreach(language IN ITEMS C CXX)
  set(id ${CMAKE_${language}_COMPILER_ID})
  set(version ${CMAKE_${language}_COMPILER_VERSION})
  if(NOT (id STREQUAL "GNU" AND version VERSION_GREATER_EQUAL 16)
     AND NOT (id STREQUAL "Clang" AND version VERSION_GREATER_EQUAL 22))
    message(FATAL_ERROR "rdbkit requires GCC 16 or later, but ${CMAKE_${language}_COMPILER} is ${id} ${version}. "
                        "Set CC and CXX, and configure in an empty build directory.")
  endif()
  set(CMAKE_${language}_STANDARD 23)
  set(CMAKE_${language}_STANDARD_REQUIRED ON)
  set(CMAKE_${language}_EXTENSIONS OFF)
endforeach()

# There are no C++ modules, and clang-tidy cannot read the flags that scanning adds.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Otherwise Clang selects the distribution's libstdc++, which may be older.
  execute_process(COMMAND g++ -print-libgcc-file-name
    OUTPUT_VARIABLE libgcc OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET libgcc PARENT_PATH gcc_directory)
  add_compile_options(--gcc-install-dir=${gcc_directory})
  add_link_options(--gcc-install-dir=${gcc_directory})
endif()
