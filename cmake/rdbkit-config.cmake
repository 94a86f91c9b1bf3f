# find_package(rdbkit) gives the static library rdbkit::rdbkit.
include(${CMAKE_CURRENT_LIST_DIR}/LibraryDependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/rdbkit-targets.cmake)
