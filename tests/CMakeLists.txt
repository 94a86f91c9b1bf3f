find_package(GTest REQUIRED)
pkg_check_modules(LZF REQUIRED IMPORTED_TARGET liblzf)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER test_sources EXCLUDE REGEX /tests/fuzz/)
add_executable(unit_tests ${test_sources})
set_target_properties(unit_tests PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} UNITY_BUILD ${RDBKIT_UNITY_BUILD})
target_include_directories(unit_tests PRIVATE . ../src)
target_compile_definitions(unit_tests PRIVATE RDBKIT_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_compile_options(unit_tests PRIVATE -O1)
target_link_libraries(unit_tests PRIVATE rdbkit GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json PkgConfig::LZF)

include(GoogleTest)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600)

add_subdirectory(fuzz)
