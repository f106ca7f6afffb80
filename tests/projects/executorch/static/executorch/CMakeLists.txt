# Stands in for a source build: ExecuTorch's real headers and options, and a method of two operators.
option(EXECUTORCH_BUILD_DEVTOOLS "" OFF)
option(EXECUTORCH_ENABLE_EVENT_TRACER "" OFF)
if(EXECUTORCH_ENABLE_EVENT_TRACER AND NOT EXECUTORCH_BUILD_DEVTOOLS)
  message(FATAL_ERROR "the tracer needs the developer tools")
endif()

add_library(executorch_core STATIC program.cpp method.cpp)
target_include_directories(
  executorch_core
  SYSTEM
  PUBLIC "${HEADERS}" "${HEADERS}/executorch/runtime/core/portable_type/c10"
)
target_compile_definitions(
  executorch_core
  PUBLIC C10_USING_CUSTOM_GENERATED_MACROS ET_LOG_ENABLED=0
)
if(EXECUTORCH_ENABLE_EVENT_TRACER AND NOT NEVER_TRACES)
  target_compile_definitions(executorch_core PUBLIC ET_EVENT_TRACER_ENABLED)
endif()
