"""From CMake's description of a build to the files that inject profiling into it."""
