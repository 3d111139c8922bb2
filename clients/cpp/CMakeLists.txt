cmake_minimum_required(VERSION 3.21)
project(dimsolve VERSION 0.1.0 DESCRIPTION "C++ client of the dimsolve service" LANGUAGES CXX)

option(DIMSOLVE_BUILD_TESTS "Build the tests and the example, with warnings as errors and the sanitizers" OFF)
option(DIMSOLVE_BUILD_REPLAY "Build the program that replays recorded compiles" OFF)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(cmake/dimsolveDependencies.cmake)

add_library(dimsolve_client INTERFACE)
add_library(dimsolve::client ALIAS dimsolve_client)
set_target_properties(dimsolve_client PROPERTIES EXPORT_NAME client)
target_compile_features(dimsolve_client INTERFACE cxx_std_17)
target_include_directories(dimsolve_client INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(dimsolve_client INTERFACE dimsolve::httplib nlohmann_json::nlohmann_json Threads::Threads)

# The build directory is a package too, so find_package works with or without an install.
set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/dimsolve)
configure_file(cmake/dimsolveConfig.cmake . COPYONLY)
configure_file(cmake/dimsolveDependencies.cmake . COPYONLY)
write_basic_package_version_file(dimsolveConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(TARGETS dimsolve_client EXPORT dimsolveTargets)
export(EXPORT dimsolveTargets NAMESPACE dimsolve::)
install(EXPORT dimsolveTargets NAMESPACE dimsolve:: DESTINATION ${package_dir})
install(DIRECTORY include/dimsolve TYPE INCLUDE)
install(FILES
  cmake/dimsolveConfig.cmake
  cmake/dimsolveDependencies.cmake
  ${PROJECT_BINARY_DIR}/dimsolveConfigVersion.cmake
  DESTINATION ${package_dir})

function(dimsolve_add_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE dimsolve::client)
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
  set_target_properties(${name} PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
endfunction()

if(DIMSOLVE_BUILD_TESTS)
  find_package(doctest REQUIRED)
  dimsolve_add_program(client_tests
    tests/main.cpp tests/dim_expr_test.cpp tests/manager_test.cpp tests/memory_test.cpp tests/network_test.cpp
    tests/record_test.cpp tests/unstored_test.cpp)
  target_link_libraries(client_tests PRIVATE doctest::doctest)
  # Instrumenting the JSON library is most of the build, so it is done once.
  set_target_properties(client_tests PROPERTIES UNITY_BUILD ON)
  dimsolve_add_program(remove_broadcasts examples/remove_broadcasts.cpp)
  foreach(program client_tests remove_broadcasts)
    target_compile_options(${program} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${program} PRIVATE -fsanitize=address,undefined)
  endforeach()
endif()

if(DIMSOLVE_BUILD_REPLAY)
  dimsolve_add_program(replay benchmarks/replay.cpp)
  target_compile_options(replay PRIVATE -O2)
endif()
