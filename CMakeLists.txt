cmake_minimum_required(VERSION 4.4)
project(rdbkit VERSION 1.0.0 LANGUAGES C CXX)

option(RDBKIT_BUILD_TESTS "Build the unit tests" OFF)
option(RDBKIT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(RDBKIT_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(RDBKIT_FUZZ "With Clang, the tests and the sanitizers: build the libFuzzer targets" OFF)
option(RDBKIT_UNITY_BUILD "Compile the sources of a directory together" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Toolchain.cmake)
include(cmake/CompilerOptions.cmake)
include(cmake/Dependencies.cmake)
include(cmake/ReportPage.cmake)
include(cmake/UnityBuild.cmake)

# Only rft needs the libraries of `rows`, which would slow every other program's start.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB_RECURSE rows_sources CONFIGURE_DEPENDS src/rows/*.cpp src/cli/rft/*.cpp)
list(REMOVE_ITEM library_sources ${rows_sources})
add_library(rdbkit STATIC ${library_sources})
add_library(rdbkit::rdbkit ALIAS rdbkit)
# With object files of their own, these keep cpp-httplib out of the programs that serve no metrics.
file(GLOB tool_sources src/cli/r??.cpp)
set_source_files_properties(${tool_sources} src/cli/served_metrics.cpp src/metrics/exporter.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
group_sources_by_directory(rdbkit)
precompile_common_headers(rdbkit)
file(GLOB_RECURSE public_headers CONFIGURE_DEPENDS include/*.h)
list(FILTER public_headers EXCLUDE REGEX /include/rdbkit/rows/)
target_sources(rdbkit PUBLIC FILE_SET HEADERS BASE_DIRS include FILES ${public_headers})
target_include_directories(rdbkit PRIVATE ${PROJECT_BINARY_DIR}/generated ${CURL_INCLUDE_DIRS})
target_compile_features(rdbkit PUBLIC cxx_std_23)
target_link_libraries(rdbkit
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE ${CMAKE_DL_LIBS} dragonbox::dragonbox OpenSSL::SSL PkgConfig::HTTPLIB PkgConfig::ISAL PkgConfig::PCRE2
          PkgConfig::XXHASH PkgConfig::ZSTD SQLite3::SQLite3 $<BUILD_INTERFACE:CLI11::CLI11>
          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
set_source_files_properties(src/cli/command_line.cpp
  PROPERTIES COMPILE_DEFINITIONS RDBKIT_VERSION="${PROJECT_VERSION}")

add_library(rdbkit_rows STATIC ${rows_sources})
group_sources_by_directory(rdbkit_rows)
target_link_libraries(rdbkit_rows
  PUBLIC rdbkit
  PRIVATE CURL::libcurl EXPAT::EXPAT nlohmann_json::nlohmann_json OpenSSL::Crypto simdjson::simdjson SQLite3::SQLite3
          yaml-cpp PkgConfig::LIBPQ PkgConfig::MARIADB ${CCTZ_LIBRARY})

set(RDBKIT_TOOLS rct rdt rmt rst ret rvt rft)
foreach(tool IN LISTS RDBKIT_TOOLS)
  add_executable(${tool} tools/${tool}.cpp)
  target_link_libraries(${tool} PRIVATE $<IF:$<STREQUAL:${tool},rft>,rdbkit_rows,rdbkit>)
endforeach()
add_subdirectory(tools/plugins)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()

# The programs look for ../conf/redis-rdb-cli.conf.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/conf ${PROJECT_BINARY_DIR}/conf SYMBOLIC)

if(RDBKIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
