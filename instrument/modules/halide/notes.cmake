# Notes how the project uses Halide, for usage.py.
#
# Halide's targets are visible only in the folder that found them, and add_halide_library() bakes
# its command into a rule that nothing can read or change later. So this watches two of Halide's
# variables, and acts in the scope that sets them.

function(_instrument_note_halide)
  set(library "")
  set(type "")
  if(TARGET Halide::Halide)
    get_target_property(type Halide::Halide TYPE)
    get_target_property(is_imported Halide::Halide IMPORTED)
    if(is_imported)
      get_target_property(library Halide::Halide LOCATION)
    endif()
  endif()
  _instrument_note(halide what package library "${library}" type "${type}")
endfunction()

function(_instrument_on_halide_package variable access)
  get_directory_property(is_noted _INSTRUMENT_HALIDE)
  if(access STREQUAL "MODIFIED_ACCESS" AND NOT is_noted)
    set_directory_properties(PROPERTIES _INSTRUMENT_HALIDE ON)
    cmake_language(DEFER CALL _instrument_note_halide)
  endif()
endfunction()

# A generator that the project builds gets the pass linked in. Any other gets the launcher.
function(_instrument_on_halide_library variable access)
  if(NOT access STREQUAL "MODIFIED_ACCESS" OR NOT DEFINED generator_cmd_deps)
    return()
  endif()
  list(GET generator_cmd 0 program)
  set(is_imported OFF)
  set(built_here "")
  if(TARGET "${program}")
    get_target_property(is_imported "${program}" IMPORTED)
    get_property(built_here TARGET "${program}" PROPERTY ALIASED_TARGET)
    if(is_imported)
      set(program "$<TARGET_FILE:${program}>")
    elseif(NOT built_here)
      set(built_here "${program}")
    endif()
  endif()
  _instrument_note(
    halide
    what library
    target "${TARGET}"
    function "${ARG_FUNCTION_NAME}"
    generator "${built_here}"
    features "${ARG_TARGETS};${ARG_FEATURES};${Halide_CMAKE_TARGET}"
    sdk "${HEXAGON_SDK_ROOT}"
  )
  if(is_imported OR NOT built_here)
    # The plan makes that target if it wants the launcher.
    set(is_wanted "$<TARGET_EXISTS:instrument_halide>")
    set(launcher "${CMAKE_BINARY_DIR}/instrument/halide/launch")
    set(arguments "${generator_args}")
    list(REMOVE_AT arguments 1)
    list(INSERT arguments 1 "$<IF:${is_wanted},${launcher},env>" "${program}")
    set(generator_args "${arguments};DEPENDS;$<${is_wanted}:${launcher}>" PARENT_SCOPE)
  endif()
endfunction()

variable_watch(Halide_HOST_TARGET _instrument_on_halide_package)
variable_watch(generator_args _instrument_on_halide_library)
