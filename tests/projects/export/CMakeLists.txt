cmake_minimum_required(VERSION 3.22)
project(model NONE)

add_custom_command(
  OUTPUT lowered
  COMMAND cd "${CMAKE_BINARY_DIR}" && touch lowered
  COMMAND "${PYTHON}" "${CMAKE_SOURCE_DIR}/lower.py" . mixed:xnnpack
  VERBATIM
)
add_custom_target(model ALL DEPENDS lowered)
