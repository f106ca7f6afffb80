cmake_minimum_required(VERSION 3.22)
project(run_graph CXX)
find_package(Vulkan 1.4 REQUIRED)
find_package(VGF REQUIRED)

add_executable(run_graph main.cpp gpu.cpp graph.cpp)
target_compile_features(run_graph PRIVATE cxx_std_17)
target_link_libraries(run_graph PRIVATE Vulkan::Vulkan VGF::vgf)
