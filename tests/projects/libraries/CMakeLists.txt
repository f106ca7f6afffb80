# One target of every type, exported. Each function is called as often as its name says.
cmake_minimum_required(VERSION 3.22)
project(libraries C CXX)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(objects OBJECT two.c)
add_library(archive STATIC three.c four.c)
add_library(dynamic SHARED five.cpp)
add_library(headers INTERFACE)
add_library(libraries::archive ALIAS archive)
add_custom_target(nothing)
add_subdirectory(app)

install(TARGETS objects archive dynamic headers EXPORT exported OBJECTS DESTINATION objects)
install(
  EXPORT exported
  FILE LibrariesConfig.cmake
  NAMESPACE libraries::
  DESTINATION lib/cmake/Libraries
)
export(EXPORT exported FILE in_tree.cmake)
