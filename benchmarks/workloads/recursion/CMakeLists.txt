cmake_minimum_required(VERSION 3.22)
project(recursion_workload C)
add_executable(workload main.c)
