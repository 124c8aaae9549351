cmake_minimum_required(VERSION 3.21)
project(squares LANGUAGES CXX)
find_package(hip 6.0 REQUIRED)

set_source_files_properties(../squares.hip PROPERTIES LANGUAGE CXX)
add_library(kernels STATIC ../squares.hip)
target_link_libraries(kernels PRIVATE hip::device)

add_executable(squares ../main.cpp)
target_link_libraries(squares kernels hip::host)
