cmake_minimum_required(VERSION 3.22)
project(adder C)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
python_add_library(adder MODULE adder.c WITH_SOABI)
# As pybind11 does.
add_custom_command(TARGET adder POST_BUILD COMMAND ${CMAKE_STRIP} $<TARGET_FILE:adder>)
install(TARGETS adder DESTINATION .)
