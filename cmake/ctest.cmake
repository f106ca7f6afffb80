# Copied into the build tree by cmake-instrument. CTest reads it before a folder's tests, so that
# each of them, those that are discovered later too, runs with its name in INSTRUMENT_TEST.

if(COMMAND _instrument_label_test)
  return()
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.22)

function(_instrument_label_test name)
  string(REPLACE ";" "\\;" value "${name}")
  set_tests_properties("${name}" PROPERTIES ENVIRONMENT_MODIFICATION "INSTRUMENT_TEST=set:${value}")
endfunction()

function(add_test)
  # One reference for each argument: ${ARGV} would drop the empty ones and split lists.
  set(arguments "")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE ${last})
    string(APPEND arguments " \"\${ARGV${index}}\"")
  endforeach()
  cmake_language(EVAL CODE "_add_test(${arguments})")
  _instrument_label_test("${ARGV0}")
endfunction()
cmake_policy(POP)
