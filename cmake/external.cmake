# Reaches the projects that ExternalProject_Add() configures with CMake.
#
# Their command is baked into a rule, so this watches a variable that is set while it is put
# together, and adds one argument: a file, written by the plan, that loads us there too.

function(_instrument_on_external_configure variable access)
  if(NOT access STREQUAL "MODIFIED_ACCESS" OR NOT TARGET "${name}")
    return()
  endif()
  get_property(arguments TARGET "${name}" PROPERTY _INSTRUMENT_ARGUMENTS)
  if(arguments)
    return()
  endif()
  set(arguments "${cmd};${cmake_cache_args};${cmake_cache_default_args}")
  set_property(TARGET "${name}" PROPERTY _INSTRUMENT_ARGUMENTS "${arguments}")

  set(place CMAKE_PROJECT_INCLUDE_BEFORE)
  if(arguments MATCHES "${place}")
    set(place CMAKE_PROJECT_TOP_LEVEL_INCLUDES)
  endif()
  if(NOT arguments MATCHES "${place}")
    # A changed setting must change the command, or the step would not run again.
    list(APPEND cmd "-D${place}:FILEPATH=${CMAKE_BINARY_DIR}/instrument/external/${name}.cmake")
    set(cmd "${cmd};-D_INSTRUMENT_STAMP:INTERNAL=${_instrument_stamp}" PARENT_SCOPE)
    set_property(TARGET "${name}" PROPERTY _INSTRUMENT_REACHED ON)
  endif()
endfunction()

# Appends to the describer's text.
function(_instrument_describe_external target)
  get_property(folder TARGET "${target}" PROPERTY _EP_BINARY_DIR)
  if(folder)
    string(APPEND text "${record}external${unit}name${unit}${target}")
    foreach(property IN ITEMS _EP_BINARY_DIR _INSTRUMENT_ARGUMENTS _INSTRUMENT_REACHED)
      get_property(value TARGET "${target}" PROPERTY ${property})
      string(APPEND text "${unit}${property}${unit}${value}")
    endforeach()
    set(text "${text}" PARENT_SCOPE)
  endif()
endfunction()

variable_watch(has_cmake_cache_default_args _instrument_on_external_configure)
