# Runs the generator with a Python that has its dependencies.

function(_instrument_python_candidates result)
  set(candidates "${INSTRUMENT_PYTHON}" "$ENV{INSTRUMENT_PYTHON}" "${_instrument_python_hint}")
  if(CMAKE_CURRENT_FUNCTION_LIST_DIR MATCHES "^(.*)/lib(64)?/(python3[.0-9]*)/[a-z]+-packages/")
    list(APPEND candidates "${CMAKE_MATCH_1}/bin/${CMAKE_MATCH_3}" "${CMAKE_MATCH_1}/bin/python3")
  endif()
  list(APPEND candidates "${_INSTRUMENT_WORKING_PYTHON}" python3)
  list(REMOVE_ITEM candidates "")
  set(${result} "${candidates}" PARENT_SCOPE)
endfunction()

function(_instrument_run_generator stage description result)
  set(folder "${CMAKE_BINARY_DIR}/instrument")
  file(WRITE "${folder}/description" "${description}")
  get_property(candidates GLOBAL PROPERTY _INSTRUMENT_PYTHON)
  if(NOT candidates)
    _instrument_python_candidates(candidates)
  endif()
  foreach(python IN LISTS candidates)
    execute_process(
      COMMAND "${python}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/generator.py" ${stage} "${folder}"
      RESULT_VARIABLE status
      OUTPUT_VARIABLE output
      ERROR_VARIABLE error
      ERROR_STRIP_TRAILING_WHITESPACE
    )
    if(status EQUAL 0)
      set_property(GLOBAL PROPERTY _INSTRUMENT_PYTHON "${python}")
      set(_INSTRUMENT_WORKING_PYTHON "${python}" CACHE INTERNAL "")
      set(${result} "${output}" PARENT_SCOPE)
      return()
    elseif(status EQUAL 1 OR status EQUAL 2)
      file(REMOVE "${folder}/plan.json")
      message(FATAL_ERROR " ${error}")
    endif()
  endforeach()
  list(JOIN candidates ", " tried)
  message(
    FATAL_ERROR
    " instrument: found no Python 3.10 or later with jinja2 (tried ${tried});"
    " set INSTRUMENT_PYTHON to the one that cmake-instrument is installed in."
  )
endfunction()
