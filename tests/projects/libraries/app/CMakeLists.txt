project(app C)
add_executable(app)
target_sources(app PRIVATE $<1:${CMAKE_CURRENT_SOURCE_DIR}/main.c>)
target_link_libraries(app objects $<1:libraries::archive> dynamic headers)
