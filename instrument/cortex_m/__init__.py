"""Bare-metal Cortex-M: planning its build, and reading what it prints or GDB saves."""
