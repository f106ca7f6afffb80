cmake_minimum_required(VERSION 3.22)
project(call_cost C)
add_executable(workload main.c)
