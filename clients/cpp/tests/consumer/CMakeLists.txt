# A user's project. check.py copies it out of the checkout and builds it against the installed package.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

find_package(dimsolve 0.1 REQUIRED)

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE dimsolve::client)
target_compile_options(consumer PRIVATE -Wall -Wextra -Werror)
# The tests are C++17; this shows that the headers hold under C++20 too.
target_compile_features(consumer PRIVATE cxx_std_20)
