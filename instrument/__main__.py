"""Runs the command line, as `python -m instrument`."""

from instrument.cli import main

main()
