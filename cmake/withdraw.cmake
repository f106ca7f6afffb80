# What ON leaves in a build tree beyond one configure, and how OFF takes it back.

# Has each custom command read a shell file first, or with no file none. The path is quoted.
function(_instrument_set_step_prelude file)
  if(file)
    get_property(launcher GLOBAL PROPERTY RULE_LAUNCH_CUSTOM)
    set_property(GLOBAL PROPERTY RULE_LAUNCH_CUSTOM ". ${file} && ${launcher}")
  endif()
  if("${file}" STREQUAL "$CACHE{_INSTRUMENT_STEP_PRELUDE}")
    return()
  endif()
  set(_INSTRUMENT_STEP_PRELUDE "${file}" CACHE INTERNAL "")
  # Make does not see a launcher change. But CMake deletes the outputs of rules whose hashes do.
  set(hashes "${CMAKE_BINARY_DIR}/CMakeFiles/CMakeRuleHashes.txt")
  if(EXISTS "${hashes}")
    file(READ "${hashes}" text)
    string(REGEX REPLACE "\n[0-9a-f]" "\n-" text "${text}")
    file(WRITE "${hashes}" "${text}")
  endif()
endfunction()

# A wheel has no debug package, so it must keep its symbols. scikit-build strips as it installs,
# and pybind11 after each link; both go through this variable.
function(_instrument_hold_strip)
  if(NOT DEFINED CACHE{_INSTRUMENT_STRIP})
    set(_INSTRUMENT_STRIP "$CACHE{CMAKE_STRIP}" CACHE INTERNAL "")
  endif()
  set(CMAKE_STRIP true CACHE FILEPATH "Does nothing while profiling is on" FORCE)
endfunction()

function(_instrument_release_strip)
  set(program "$CACHE{_INSTRUMENT_STRIP}")
  if(program STREQUAL "") # CMake never looked, and does so only once
    string(REGEX REPLACE "ar(-[0-9]+)?$" "strip\\1" program "$CACHE{CMAKE_AR}")
  endif()
  set(CMAKE_STRIP "${program}" CACHE FILEPATH "Path to a program." FORCE)
  unset(_INSTRUMENT_STRIP CACHE)
endfunction()

# A folder that was ON before no longer has a plan. Its profiles stay.
function(_instrument_withdraw)
  file(REMOVE "${CMAKE_BINARY_DIR}/instrument/plan.json")
  file(GLOB runtimes "${CMAKE_BINARY_DIR}/CMakeFiles/instrument-*/*.o")
  if(runtimes)
    file(REMOVE ${runtimes})
  endif()
  _instrument_set_step_prelude("")
  if(DEFINED CACHE{_INSTRUMENT_STRIP})
    _instrument_release_strip()
  endif()
endfunction()
