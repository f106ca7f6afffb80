# The shim runs this as a script, in the source folder, to learn the steps of a workflow preset:
#
#   cmake -DWORKFLOW=NAME [-DPRESETS_FILE=FILE] -P workflow.cmake
#
# For each step it prints three lines: the step's type, its preset, and the program that runs it.
# CMake has no command that lists the steps. The shim has CMake check the presets files first.

cmake_policy(VERSION 3.22)

# Sets `result` to the indices of a JSON array, which may be absent.
function(get_indices result json member)
  set(indices "")
  string(JSON length ERROR_VARIABLE error LENGTH "${json}" ${member})
  if(NOT error AND length GREATER 0)
    math(EXPR last "${length} - 1")
    foreach(index RANGE ${last})
      list(APPEND indices ${index})
    endforeach()
  endif()
  set(${result} "${indices}" PARENT_SCOPE)
endfunction()

# Sets `result` to the path that an entry of "include" in `file` stands for.
function(get_included_path result entry file)
  cmake_path(GET file PARENT_PATH fileDir)
  set(sourceDir "${CMAKE_SOURCE_DIR}")
  cmake_path(GET sourceDir PARENT_PATH sourceParentDir)
  cmake_path(GET sourceDir FILENAME sourceDirName)
  cmake_host_system_information(RESULT hostSystemName QUERY OS_NAME)
  set(pathListSep ":")
  set(dollar "$")
  # The presets' macros are now variables of the same names.
  string(REPLACE [[$penv{]] [[$ENV{]] entry "${entry}")
  string(CONFIGURE "${entry}" path)
  cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${fileDir}")
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

# Sets `workflow` to the JSON of the preset WORKFLOW, if `file` or one that it includes has it.
function(find_workflow file)
  if(workflow OR NOT EXISTS "${file}")
    return()
  endif()
  file(READ "${file}" json ENCODING UTF-8)
  get_indices(indices "${json}" workflowPresets)
  foreach(index IN LISTS indices)
    string(JSON name GET "${json}" workflowPresets ${index} name)
    if(name STREQUAL WORKFLOW)
      string(JSON workflow GET "${json}" workflowPresets ${index})
    endif()
  endforeach()
  get_indices(indices "${json}" include)
  foreach(index IN LISTS indices)
    string(JSON entry GET "${json}" include ${index})
    get_included_path(path "${entry}" "${file}")
    find_workflow("${path}")
  endforeach()
  set(workflow "${workflow}" PARENT_SCOPE)
endfunction()

set(workflow "")
if(PRESETS_FILE)
  cmake_path(ABSOLUTE_PATH PRESETS_FILE OUTPUT_VARIABLE path)
  find_workflow("${path}")
else()
  find_workflow("${CMAKE_SOURCE_DIR}/CMakeUserPresets.json")
  find_workflow("${CMAKE_SOURCE_DIR}/CMakePresets.json")
endif()

get_indices(indices "${workflow}" steps)
foreach(index IN LISTS indices)
  string(JSON type GET "${workflow}" steps ${index} type)
  string(JSON name GET "${workflow}" steps ${index} name)
  set(program "${CMAKE_COMMAND}")
  if(type STREQUAL "test")
    set(program "${CMAKE_CTEST_COMMAND}")
  elseif(type STREQUAL "package")
    set(program "${CMAKE_CPACK_COMMAND}")
  endif()
  execute_process(COMMAND "${CMAKE_COMMAND}" -E echo "${type}\n${name}\n${program}")
endforeach()
