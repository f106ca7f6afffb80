# Included when the switch is on: prepares now, then plans and applies once every target exists.

if(CMAKE_VERSION VERSION_LESS 3.22)
  message(
    FATAL_ERROR
    " instrument: profiling needs CMake 3.22 or later, and this is ${CMAKE_VERSION};"
    " `pip install cmake` gives a newer one."
  )
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.22)
if(CMAKE_CURRENT_LIST_DIR MATCHES ";")
  message(
    FATAL_ERROR
    " instrument: it is installed in ${CMAKE_CURRENT_LIST_DIR}, and CMake reads the ';' there as"
    " the end of a path; install it in another folder."
  )
endif()

include("${CMAKE_CURRENT_LIST_DIR}/describe.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/external.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/python.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/withdraw.cmake")

function(_instrument_plan_and_apply)
  # The project's own deferred calls may add targets. The bound is for those that also wait.
  cmake_language(DEFER GET_CALL_IDS pending)
  get_property(waits GLOBAL PROPERTY _INSTRUMENT_WAITS)
  string(LENGTH "${waits}" wait_count)
  if(pending AND wait_count LESS 100)
    set_property(GLOBAL APPEND_STRING PROPERTY _INSTRUMENT_WAITS ".")
    cmake_language(DEFER CALL _instrument_plan_and_apply)
    return()
  endif()
  _instrument_describe_build(description)
  _instrument_run_generator(plan "${description}" unused)
  include("${CMAKE_BINARY_DIR}/instrument/apply.cmake")
  _instrument_label_tests("${CMAKE_SOURCE_DIR}")
endfunction()

# In every folder, because ctest can be started in any.
function(_instrument_label_tests directory)
  get_property(files DIRECTORY "${directory}" PROPERTY TEST_INCLUDE_FILES)
  list(PREPEND files "${CMAKE_BINARY_DIR}/instrument/ctest.cmake")
  set_property(DIRECTORY "${directory}" PROPERTY TEST_INCLUDE_FILES "${files}")
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _instrument_label_tests("${child}")
  endforeach()
endfunction()

# Tells the shim why nothing was injected, or with no reason that all is well.
function(_instrument_report_outcome reason)
  if(DEFINED ENV{_INSTRUMENT_STATUS_FOLDER})
    file(WRITE "$ENV{_INSTRUMENT_STATUS_FOLDER}/reason" "${reason}")
  elseif(NOT reason STREQUAL "")
    message(WARNING " instrument: profiling is on, but ${reason}.")
  endif()
endfunction()

# Modules' variables are normal ones, so a configure with the switch off has nothing to undo.
function(_instrument_prepare)
  _instrument_begin_description()
  _instrument_describe_settings(description)
  _instrument_run_generator(prepare "${description}" text)
  while(text MATCHES "^([^${unit}]+)${unit}([^${record}]*)${record}(.*)$")
    set(${CMAKE_MATCH_1} "${CMAKE_MATCH_2}" PARENT_SCOPE)
    set(text "${CMAKE_MATCH_3}")
  endwhile()
endfunction()

set_property(GLOBAL PROPERTY _INSTRUMENT_INJECTING ON)
_instrument_prepare()
if(SKBUILD)
  _instrument_hold_strip()
endif()
foreach(_instrument_file IN LISTS _instrument_module_files)
  include("${_instrument_file}")
endforeach()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _instrument_plan_and_apply)
cmake_policy(POP)
