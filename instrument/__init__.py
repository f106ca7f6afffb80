"""Profile an untouched CMake project with one switch."""

__version__ = "0.1.0"
