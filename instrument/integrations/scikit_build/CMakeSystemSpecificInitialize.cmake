# Loads the entry file in builds that scikit-build-core drives.
#
# In every configure, the first project() reads the module of this name, just after it has read
# CMAKE_PROJECT_TOP_LEVEL_INCLUDES. It looks on CMAKE_MODULE_PATH first, so it finds this file,
# which goes on to CMake's own. The entry file does nothing unless the switch is on.

# scikit-build-core names the Python that it runs in, which is the one that has our package.
set(_instrument_python_hint "$CACHE{PYTHON_EXECUTABLE}")
if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/../../cmake/instrument.cmake")
  include("${CMAKE_CURRENT_LIST_DIR}/../../cmake/instrument.cmake")
else()
  # In a checkout, cmake/ is beside the package.
  include("${CMAKE_CURRENT_LIST_DIR}/../../../cmake/instrument.cmake")
endif()
unset(_instrument_python_hint)

include("${CMAKE_ROOT}/Modules/CMakeSystemSpecificInitialize.cmake" NO_POLICY_SCOPE)
