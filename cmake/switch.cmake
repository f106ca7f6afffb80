# Decides whether the user asked for profiling.
#
# Many projects have an ENABLE_PROFILING of their own, and some default it to ON or force it OFF.
# So the value that the user gave is latched in the cache, out of the project's reach.

# In an old project, include() gives a file no policies of its own. So each of ours pushes its own.
cmake_policy(PUSH)
cmake_policy(VERSION 3.14...3.22)

# Sets `result` if ENABLE_PROFILING has a value from the user that is not latched yet.
function(_instrument_has_new_request result help)
  set(is_new OFF)
  if(help MATCHES "^No help, variable specified on the command line")
    set(is_new ON)
  elseif(NOT "${_INSTRUMENT_LEFT_AS}" STREQUAL "")
    # Edited since the last configure, as by ccmake.
    if(NOT "$CACHE{ENABLE_PROFILING}" STREQUAL "${_INSTRUMENT_LEFT_AS}")
      set(is_new ON)
    endif()
  elseif(NOT DEFINED CACHE{CMAKE_CACHEFILE_DIR} OR NOT EXISTS "${CMAKE_BINARY_DIR}/CMakeCache.txt")
    # From a -C script, or declared above project(), where only a default of ON can mislead.
    set(text "")
    if(NOT _instrument_preloading)
      file(READ "${CMAKE_SOURCE_DIR}/CMakeLists.txt" text)
      string(TOUPPER "${text}" text)
    endif()
    if(
      NOT
        text MATCHES "\\([ \t\r\n]*ENABLE_PROFILING[ \t\r\n]+(\"[^\"]*\"[ \t\r\n]+)?(ON|TRUE|YES|1)"
    )
      set(is_new ON)
    endif()
  endif()
  set(${result} ${is_new} PARENT_SCOPE)
endfunction()

function(_instrument_latch)
  if(NOT DEFINED CACHE{ENABLE_PROFILING})
    unset(_INSTRUMENT_ASKED CACHE)
    return()
  endif()
  set(unused "${ENABLE_PROFILING}") # or CMake would warn that nobody read it
  get_property(help CACHE ENABLE_PROFILING PROPERTY HELPSTRING)
  _instrument_has_new_request(is_new "${help}")
  if(is_new)
    set(_INSTRUMENT_ASKED "$CACHE{ENABLE_PROFILING}" CACHE INTERNAL "")
    set(_INSTRUMENT_ASKED_HELP "${help}" CACHE INTERNAL "")
  endif()
endfunction()

function(_instrument_note_final_value)
  if(DEFINED CACHE{ENABLE_PROFILING})
    set(_INSTRUMENT_LEFT_AS "$CACHE{ENABLE_PROFILING}" CACHE INTERNAL "")
  endif()
endfunction()

function(_instrument_read_switch result)
  if(_instrument_preloading OR NOT _INSTRUMENT_PRELOADED)
    _instrument_latch()
  endif()
  if(NOT _instrument_preloading)
    unset(_INSTRUMENT_PRELOADED CACHE)
    if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.19)
      cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _instrument_note_final_value)
    endif()
  endif()
  if(NOT "${INSTRUMENT_ENABLE}" STREQUAL "")
    set(${result} "${INSTRUMENT_ENABLE}" PARENT_SCOPE)
  else()
    set(${result} "${_INSTRUMENT_ASKED}" PARENT_SCOPE)
  endif()
endfunction()
cmake_policy(POP)
