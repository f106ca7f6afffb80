# find_package(Instrument), for projects that offer the switch themselves. Here the project's own
# value of ENABLE_PROFILING counts, whatever set it.
#
# The wheel also installs this file alone under share/cmake/Instrument, where CMake finds it.

cmake_policy(PUSH)
cmake_policy(VERSION 3.14...3.22)
option(ENABLE_PROFILING "Profile this build with cmake-instrument" OFF)
set_property(GLOBAL PROPERTY _INSTRUMENT_OFFERED ON)

function(_instrument_find_folder result beside)
  get_filename_component(prefix "${beside}/../../.." ABSOLUTE)
  if(NOT EXISTS "${beside}/inject.cmake")
    execute_process(
      COMMAND "${prefix}/bin/instrument" path --folder
      OUTPUT_VARIABLE beside
      OUTPUT_STRIP_TRAILING_WHITESPACE
    )
  endif()
  if(NOT EXISTS "${beside}/inject.cmake")
    message(
      FATAL_ERROR
      " instrument: ${prefix}/bin/instrument does not run; install cmake-instrument again."
    )
  endif()
  set(${result} "${beside}" PARENT_SCOPE)
endfunction()

get_property(_instrument_injecting GLOBAL PROPERTY _INSTRUMENT_INJECTING)
if(_instrument_injecting)
  # The shim or the entry file came first.
elseif(INSTRUMENT_ENABLE OR (ENABLE_PROFILING AND "${INSTRUMENT_ENABLE}" STREQUAL ""))
  _instrument_find_folder(_instrument_folder "${CMAKE_CURRENT_LIST_DIR}")
  include("${_instrument_folder}/inject.cmake")
  unset(_instrument_folder)
elseif(_INSTRUMENT_WORKING_PYTHON)
  _instrument_find_folder(_instrument_folder "${CMAKE_CURRENT_LIST_DIR}")
  include("${_instrument_folder}/withdraw.cmake")
  _instrument_withdraw()
  unset(_instrument_folder)
endif()
unset(_instrument_injecting)
cmake_policy(POP)
