# Reaches the projects that ExternalProject_Add() configures with CMake.
#
# Their command is baked into a rule, so this watches variables that are set while it is put
# together, and adds one argument: a file, written by the plan, that loads us there too.

# Sets `result` to the arguments that load us beside the project's `arguments`, if there is room.
function(_instrument_external_arguments result arguments)
  set_property(TARGET "${name}" PROPERTY _INSTRUMENT_ARGUMENTS "${arguments}")
  set(place CMAKE_PROJECT_INCLUDE_BEFORE)
  if(arguments MATCHES "${place}")
    set(place CMAKE_PROJECT_TOP_LEVEL_INCLUDES)
  endif()
  set(added "")
  if(NOT arguments MATCHES "${place}")
    list(APPEND added "-D${place}:FILEPATH=${CMAKE_BINARY_DIR}/instrument/external/${name}.cmake")
    # A changed setting must change the command, or the step would not run again.
    list(APPEND added "-D_INSTRUMENT_STAMP:INTERNAL=${_instrument_stamp}")
    set_property(TARGET "${name}" PROPERTY _INSTRUMENT_REACHED ON)
  endif()
  set(${result} "${added}" PARENT_SCOPE)
endfunction()

# For the command that ExternalProject makes itself, which it has in `cmd`.
function(_instrument_on_external_configure variable access)
  if(NOT access STREQUAL "MODIFIED_ACCESS" OR NOT TARGET "${name}")
    return()
  endif()
  get_property(is_seen TARGET "${name}" PROPERTY _INSTRUMENT_ARGUMENTS SET)
  if(NOT is_seen)
    _instrument_external_arguments(added "${cmd};${cmake_cache_args};${cmake_cache_default_args}")
    if(added)
      set(cmd "${cmd};${added}" PARENT_SCOPE)
    endif()
  endif()
endfunction()

# For a CONFIGURE_COMMAND of the project's own, if it has a cmake that configures.
function(_instrument_on_external_step variable access)
  if(NOT access STREQUAL "MODIFIED_ACCESS" OR NOT TARGET "${name}")
    return()
  endif()
  get_property(is_seen TARGET "${name}" PROPERTY _INSTRUMENT_ARGUMENTS SET)
  get_property(command TARGET "${name}" PROPERTY _EP_CONFIGURE_COMMAND)
  # After the program's name comes a folder or an option of a configure; not -E, -P or --build.
  set(configures "^(.*[;/]cmake3?|cmake3?);(([^-]|-[BCDGSUW]|--preset|--toolchain|--no-warn).*)$")
  if(NOT is_seen AND command MATCHES "${configures}")
    set(program "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
    _instrument_external_arguments(added "${command}")
    if(added)
      set_property(TARGET "${name}" PROPERTY _EP_CONFIGURE_COMMAND "${program};${added};${rest}")
    endif()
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
variable_watch(cmd_set _instrument_on_external_step)
