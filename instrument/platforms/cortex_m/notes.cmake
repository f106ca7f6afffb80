# Notes the options of each target's interface, for board.py.
#
# Firmware often names its processor only in the options that an interface library passes on.

function(_instrument_note_interface_options directory)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(compile TARGET "${target}" PROPERTY INTERFACE_COMPILE_OPTIONS)
    get_property(link TARGET "${target}" PROPERTY INTERFACE_LINK_OPTIONS)
    _instrument_note(cortex_m target "${target}" options "${compile};${link}")
  endforeach()
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _instrument_note_interface_options("${child}")
  endforeach()
endfunction()

function(_instrument_note_firmware)
  if(CMAKE_SYSTEM_NAME MATCHES "^Generic")
    _instrument_note_interface_options("${CMAKE_SOURCE_DIR}")
  endif()
endfunction()

cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _instrument_note_firmware)
