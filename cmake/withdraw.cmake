# What ON leaves in a build tree beyond one configure, and how OFF takes it back.

# Has each custom command read a shell file first, or with no file none.
function(_instrument_set_step_prelude file)
  if(file)
    get_property(launcher GLOBAL PROPERTY RULE_LAUNCH_CUSTOM)
    set_property(GLOBAL PROPERTY RULE_LAUNCH_CUSTOM ". \"${file}\" && ${launcher}")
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

# A folder that was ON before no longer has a plan. Its profiles stay.
function(_instrument_withdraw)
  file(REMOVE "${CMAKE_BINARY_DIR}/instrument/plan.json")
  _instrument_set_step_prelude("")
endfunction()
