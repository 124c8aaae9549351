cmake_minimum_required(VERSION 3.21)
project(squares LANGUAGES CXX)
enable_language(HIP)

add_executable(squares ../main.cpp ../squares.hip)
target_include_directories(squares PRIVATE "${CMAKE_HIP_COMPILER_ROCM_ROOT}/include")
