# Turns on ExecuTorch's own tracer options when the project builds it, whatever the project sets.
#
# Each read of one finds it ON, as a normal variable. ExecuTorch copies such a variable into a cache
# entry that does not exist yet, so that entry is taken out again, or it would outlast the switch.

function(_instrument_on_executorch_option variable access value)
  # A prebuilt ExecuTorch is what it is, and the project may test these to learn what it has.
  if(
    NOT access MATCHES "READ|DEFINED"
    OR value
    OR executorch_DIR
    OR executorch_FOUND
    OR CMAKE_FIND_PACKAGE_NAME
  )
    return()
  endif()
  set(${variable} ON PARENT_SCOPE)
  if(NOT DEFINED CACHE{${variable}})
    set_property(GLOBAL APPEND PROPERTY _INSTRUMENT_FORCED_OPTIONS ${variable})
  endif()
endfunction()

function(_instrument_forget_executorch_options)
  get_property(variables GLOBAL PROPERTY _INSTRUMENT_FORCED_OPTIONS)
  foreach(variable IN LISTS variables)
    unset(${variable} CACHE)
  endforeach()
endfunction()

variable_watch(EXECUTORCH_ENABLE_EVENT_TRACER _instrument_on_executorch_option)
variable_watch(EXECUTORCH_BUILD_DEVTOOLS _instrument_on_executorch_option)
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _instrument_forget_executorch_options)
