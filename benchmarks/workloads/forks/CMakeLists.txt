cmake_minimum_required(VERSION 3.22)
project(forks C)
add_executable(workload main.c)
