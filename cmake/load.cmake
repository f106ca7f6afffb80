# Copied into the build tree by cmake-instrument, as CMAKE_PROJECT_INCLUDE_BEFORE.

if(EXISTS "${_INSTRUMENT_ENTRY}")
  include("${_INSTRUMENT_ENTRY}")
else()
  if(ENABLE_PROFILING OR INSTRUMENT_ENABLE)
    message(
      WARNING
      " instrument: ${_INSTRUMENT_ENTRY} is gone, so this build is not profiled;"
      " configure it with `instrument cmake` again."
    )
  endif()
  file(REMOVE "${CMAKE_CURRENT_LIST_DIR}/plan.json")
  set(CMAKE_PROJECT_INCLUDE_BEFORE "${_INSTRUMENT_CHAINED}" CACHE STRING "" FORCE)
endif()

# What the user had in that variable.
foreach(_instrument_chained ${_INSTRUMENT_CHAINED})
  include("${_instrument_chained}")
endforeach()
