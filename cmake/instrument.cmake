# The entry file. Give it to CMake as CMAKE_PROJECT_TOP_LEVEL_INCLUDES or as
# CMAKE_PROJECT_INCLUDE_BEFORE. With the switch off it runs nothing and prints nothing.

get_property(_instrument_loaded GLOBAL PROPERTY _INSTRUMENT_LOADED)
if(NOT _instrument_loaded)
  # A toolchain file that names this one, as Conan's does, is read by every try_compile() too.
  get_property(_instrument_loaded GLOBAL PROPERTY IN_TRY_COMPILE)
endif()
if(NOT _instrument_loaded)
  set_property(GLOBAL PROPERTY _INSTRUMENT_LOADED ON)
  include("${CMAKE_CURRENT_LIST_DIR}/switch.cmake")
  _instrument_read_switch(_instrument_on)
  if(_instrument_on)
    include("${CMAKE_CURRENT_LIST_DIR}/inject.cmake")
  elseif(_INSTRUMENT_WORKING_PYTHON)
    include("${CMAKE_CURRENT_LIST_DIR}/withdraw.cmake")
    _instrument_withdraw()
  endif()
  unset(_instrument_on)
endif()
unset(_instrument_loaded)
