# Programs that do what servers do to their own process. Each argument is a step, taken in order.
cmake_minimum_required(VERSION 3.22)
project(servers C)
find_package(Threads REQUIRED)
link_libraries(Threads::Threads)
include_directories(../programs)
add_compile_definitions(_GNU_SOURCE)

if(WITH_CONVENTIONS)
  add_executable(conventions conventions.c)
endif()
if(WITH_CONVENTIONS STREQUAL ONLY)
  return()
endif()

# Optimising hundreds of functions takes too long.
set_source_files_properties(fresh.c crowd.c PROPERTIES COMPILE_OPTIONS -O0)

add_library(work STATIC work.c fresh.c)
set_target_properties(work PROPERTIES POSITION_INDEPENDENT_CODE ON)

foreach(
  name
  IN
  ITEMS confined counts handlers resources taken_away
)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} work)
endforeach()

target_compile_definitions(handlers PRIVATE _FORTIFY_SOURCE=2)

if(NOT STATIC_ONLY)
  target_compile_definitions(confined PRIVATE WITH_PLUGINS)
  target_link_libraries(confined ${CMAKE_DL_LIBS})
  add_library(plugin MODULE plugin.c)
  target_link_libraries(plugin work)

  add_library(early_caller SHARED early_caller.c)
  add_executable(called_early called_early.c)
  target_link_libraries(called_early early_caller)
  # So that LD_LIBRARY_PATH can choose another build of the library.
  target_link_options(called_early PRIVATE -Wl,--enable-new-dtags)

  add_executable(debugged debugged.c)
  target_compile_options(debugged PRIVATE -O0 -g) # as in a Debug build
  target_link_libraries(debugged ${CMAKE_DL_LIBS})
endif()

if(WITH_CROWD)
  add_executable(crowd crowd.c)
  target_link_libraries(crowd work)
endif()
