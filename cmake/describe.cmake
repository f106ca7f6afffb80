# Describes the build for instrument/generate/description.py, and decides nothing.
#
# A description is a row of records, each a kind and then keys and values. ASCII's own record and
# unit separators divide them, so no value needs escaping.

macro(_instrument_begin_description)
  string(ASCII 30 record)
  string(ASCII 31 unit)
  set(text "")
endmacro()

function(_instrument_describe_settings result)
  _instrument_begin_description()
  get_cmake_property(names VARIABLES)
  list(FILTER names INCLUDE REGEX "^INSTRUMENT_")
  list(REMOVE_DUPLICATES names)
  foreach(name IN LISTS names)
    get_property(help CACHE "${name}" PROPERTY HELPSTRING)
    string(APPEND text "${record}setting${unit}name${unit}${name}")
    string(APPEND text "${unit}value${unit}${${name}}${unit}help${unit}${help}")
  endforeach()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# For a module's own CMake file: keys and values that reach its planner as Build.notes.
function(_instrument_note module)
  _instrument_begin_description()
  set(text "${record}note${unit}module${unit}${module}")
  math(EXPR last "${ARGC} - 1")
  foreach(index RANGE 1 ${last})
    string(APPEND text "${unit}${ARGV${index}}")
  endforeach()
  set_property(GLOBAL APPEND_STRING PROPERTY _INSTRUMENT_NOTES "${text}")
endfunction()

# Appends what only the compiler itself knows. It is asked once in a configure.
function(_instrument_describe_compiler directory language)
  foreach(part IN ITEMS "" _ID _ARG1 _TARGET)
    get_directory_property(
      compiler${part}
      DIRECTORY "${directory}"
      DEFINITION CMAKE_${language}_COMPILER${part}
    )
  endforeach()
  get_directory_property(flags DIRECTORY "${directory}" DEFINITION CMAKE_${language}_FLAGS)
  if(compiler_ID STREQUAL "Clang" AND " ${flags}" MATCHES ".* (--target=|-target +)([^ ]+)")
    set(compiler_TARGET "${CMAKE_MATCH_2}")
  endif()
  string(APPEND text "${unit}${language}_TARGET${unit}${compiler_TARGET}")
  set(key "_INSTRUMENT_PROBE ${compiler} ${compiler_ARG1} ${compiler_TARGET}")
  get_property(is_known GLOBAL PROPERTY "${key}" SET)
  if(NOT is_known AND compiler_ID MATCHES "^(GNU|Clang)$")
    separate_arguments(arguments UNIX_COMMAND "${compiler_ARG1}")
    if(compiler_ID STREQUAL "GNU")
      execute_process(
        COMMAND "${compiler}" ${arguments} -print-prog-name=as
        OUTPUT_VARIABLE assembler
        ERROR_QUIET
      )
    elseif(compiler_TARGET)
      list(APPEND arguments "--target=${compiler_TARGET}")
    endif()
    execute_process(
      COMMAND "${compiler}" ${arguments} -dumpmachine
      OUTPUT_VARIABLE machine
      ERROR_QUIET
    )
    set_property(GLOBAL PROPERTY "${key}" "${machine}${unit}${assembler}")
  endif()
  get_property(probe GLOBAL PROPERTY "${key}")
  if(probe MATCHES "^(.*)${unit}(.*)$")
    string(APPEND text "${unit}${language}_MACHINE${unit}${CMAKE_MATCH_1}")
    string(APPEND text "${unit}${language}_ASSEMBLER${unit}${CMAKE_MATCH_2}")
  endif()
  set(text "${text}" PARENT_SCOPE)
endfunction()

# Appends the LANGUAGE that the project gives its sources, where their suffix says nothing of C.
function(_instrument_describe_source_languages target)
  get_property(sources TARGET "${target}" PROPERTY SOURCES)
  list(FILTER sources EXCLUDE REGEX "\\.[ch](c|h|pp|xx)?$|[<>]")
  set(languages "")
  foreach(source IN LISTS sources)
    get_filename_component(source "${source}" ABSOLUTE BASE_DIR "${source_dir}")
    if(EXISTS "${source}")
      get_property(language SOURCE "${source}" TARGET_DIRECTORY "${target}" PROPERTY LANGUAGE)
      if(language MATCHES "^(C|CXX)$")
        list(APPEND languages "${source}" "${language}")
      endif()
    endif()
  endforeach()
  set(text "${text}${unit}source_languages${unit}${languages}" PARENT_SCOPE)
endfunction()

function(_instrument_describe_target target)
  get_target_property(type "${target}" TYPE)
  set(text "${record}target${unit}name${unit}${target}${unit}type${unit}${type}")
  if(NOT type STREQUAL "UTILITY")
    foreach(property IN LISTS target_properties)
      get_property(value TARGET "${target}" PROPERTY ${property})
      if(NOT "${value}" STREQUAL "")
        string(APPEND text "${unit}${property}${unit}${value}")
      endif()
    endforeach()

    # Every target that its libraries or sources name, whatever expression surrounds the name.
    set(uses "")
    foreach(property IN ITEMS LINK_LIBRARIES INTERFACE_LINK_LIBRARIES SOURCES INTERFACE_SOURCES)
      get_property(value TARGET "${target}" PROPERTY ${property})
      if(property MATCHES "SOURCES")
        string(REGEX MATCHALL "TARGET_OBJECTS:[^>]+" value "${value}")
      endif()
      string(REGEX MATCHALL "[A-Za-z0-9_.+-]+(::[A-Za-z0-9_.+-]+)*" words "${value}")
      foreach(word IN LISTS words)
        if(TARGET "${word}")
          get_property(real TARGET "${word}" PROPERTY ALIASED_TARGET)
          list(APPEND uses "${word}" ${real})
        endif()
      endforeach()
    endforeach()
    string(APPEND text "${unit}uses${unit}${uses}")
    _instrument_describe_source_languages("${target}")
  else()
    _instrument_describe_external("${target}")
  endif()
  set_property(GLOBAL APPEND_STRING PROPERTY _INSTRUMENT_DESCRIPTION "${text}")
endfunction()

# A directory's targets follow it.
function(_instrument_describe_directory directory)
  get_directory_property(binary_dir DIRECTORY "${directory}" BINARY_DIR)
  get_directory_property(source_dir DIRECTORY "${directory}" SOURCE_DIR)
  set(
    text
    "${record}directory${unit}source_dir${unit}${source_dir}${unit}binary_dir${unit}${binary_dir}"
  )
  foreach(variable IN LISTS directory_variables)
    get_directory_property(value DIRECTORY "${directory}" DEFINITION ${variable})
    string(APPEND text "${unit}${variable}${unit}${value}")
  endforeach()
  string(APPEND text "${unit}imported_includes${unit}")
  get_directory_property(targets DIRECTORY "${directory}" IMPORTED_TARGETS)
  foreach(target IN LISTS targets)
    if(TARGET "${target}") # one that is not global is hidden outside its folder
      get_property(value TARGET "${target}" PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
      string(APPEND text "${value};")
    endif()
  endforeach()
  _instrument_describe_compiler("${directory}" C)
  _instrument_describe_compiler("${directory}" CXX)
  set_property(GLOBAL APPEND_STRING PROPERTY _INSTRUMENT_DESCRIPTION "${text}")

  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    _instrument_describe_target("${target}")
  endforeach()
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _instrument_describe_directory("${child}")
  endforeach()
endfunction()

function(_instrument_describe_build result)
  _instrument_begin_description()
  set(directory_variables CMAKE_SYSTEM_NAME CMAKE_SYSROOT CMAKE_CROSSCOMPILING CMAKE_PROJECT_NAME)
  list(APPEND directory_variables CMAKE_GENERATOR CMAKE_PREFIX_PATH CMAKE_Fortran_COMPILER_ID)
  set(
    target_properties
    SOURCES
    COMPILE_OPTIONS
    INTERFACE_COMPILE_OPTIONS
    COMPILE_FLAGS
    INCLUDE_DIRECTORIES
    INTERFACE_INCLUDE_DIRECTORIES
    RULE_LAUNCH_COMPILE
    RULE_LAUNCH_LINK
    LINK_OPTIONS
    LINK_FLAGS
    LINK_LIBRARIES
    INTERFACE_LINK_LIBRARIES
    OUTPUT_NAME
    RUNTIME_OUTPUT_DIRECTORY
    PRECOMPILE_HEADERS
    INTERFACE_PRECOMPILE_HEADERS
    PRECOMPILE_HEADERS_REUSE_FROM
  )
  foreach(language IN ITEMS C CXX)
    foreach(
      part
      IN
      ITEMS "" _ID _LOADED _VERSION _ARG1 _EXTERNAL_TOOLCHAIN _LAUNCHER
    )
      list(APPEND directory_variables CMAKE_${language}_COMPILER${part})
    endforeach()
    list(APPEND target_properties ${language}_COMPILER_LAUNCHER)
  endforeach()
  string(TOUPPER "${CMAKE_BUILD_TYPE};${CMAKE_CONFIGURATION_TYPES}" configurations)
  list(REMOVE_ITEM configurations "")
  list(TRANSFORM configurations PREPEND _)
  foreach(suffix IN ITEMS "" ${configurations})
    foreach(tool IN ITEMS C CXX EXE_LINKER)
      list(APPEND directory_variables CMAKE_${tool}_FLAGS${suffix})
    endforeach()
  endforeach()

  _instrument_describe_settings(text)
  get_property(help CACHE ENABLE_PROFILING PROPERTY HELPSTRING)
  get_property(is_offered GLOBAL PROPERTY _INSTRUMENT_OFFERED)
  string(APPEND text "${record}switch${unit}help_before${unit}${_INSTRUMENT_ASKED_HELP}")
  string(APPEND text "${unit}help_after${unit}${help}${unit}offered${unit}${is_offered}")
  string(APPEND text "${unit}parent${unit}${_instrument_parent}")
  set_property(GLOBAL PROPERTY _INSTRUMENT_DESCRIPTION "")
  _instrument_describe_directory("${CMAKE_SOURCE_DIR}")
  get_property(directories GLOBAL PROPERTY _INSTRUMENT_DESCRIPTION)
  get_property(notes GLOBAL PROPERTY _INSTRUMENT_NOTES)
  set(${result} "${text}${notes}${directories}" PARENT_SCOPE)
endfunction()
