# A project of your own that uses an installed hjb:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=/where/it/is/installed && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(balance LANGUAGES CXX)

find_package(hjb 0.1 REQUIRED)

add_executable(balance balance.cpp)
target_link_libraries(balance PRIVATE hjb::hjb)
hjb_add_plugins(balance)  # only for the GPU back end
