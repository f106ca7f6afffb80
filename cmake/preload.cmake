# The shim gives this to CMake with -C, after the user's arguments. It has the first project() load
# the entry file, through a loader in the build tree that keeps working if the package is removed.

cmake_policy(PUSH)
cmake_policy(VERSION 3.14...3.22)
set(_instrument_preloading ON)
include("${CMAKE_CURRENT_LIST_DIR}/switch.cmake")
_instrument_read_switch(_instrument_on)

if(_instrument_on)
  set(_instrument_loader "${CMAKE_BINARY_DIR}/instrument/load.cmake")
  if(NOT "$CACHE{CMAKE_PROJECT_INCLUDE_BEFORE}" STREQUAL "${_instrument_loader}")
    set(_INSTRUMENT_CHAINED "$CACHE{CMAKE_PROJECT_INCLUDE_BEFORE}" CACHE INTERNAL "")
  endif()
  configure_file("${CMAKE_CURRENT_LIST_DIR}/load.cmake" "${_instrument_loader}" COPYONLY)
  set(
    CMAKE_PROJECT_INCLUDE_BEFORE
    "${_instrument_loader}"
    CACHE STRING
    "Loads cmake-instrument"
    FORCE
  )
  set(_INSTRUMENT_ENTRY "${CMAKE_CURRENT_LIST_DIR}/instrument.cmake" CACHE INTERNAL "")
  set(_INSTRUMENT_PRELOADED ON CACHE INTERNAL "")
  if(DEFINED ENV{_INSTRUMENT_STATUS_FOLDER})
    file(WRITE "$ENV{_INSTRUMENT_STATUS_FOLDER}/cache" "${CMAKE_BINARY_DIR}/CMakeCache.txt")
    # inject.cmake empties this once the plan is applied.
    file(
      WRITE "$ENV{_INSTRUMENT_STATUS_FOLDER}/reason"
      "the project replaced CMAKE_PROJECT_INCLUDE_BEFORE, so the plugin was never loaded; "
      "add -DCMAKE_PROJECT_TOP_LEVEL_INCLUDES=\"$(instrument path)\""
    )
  endif()
endif()
cmake_policy(POP)
