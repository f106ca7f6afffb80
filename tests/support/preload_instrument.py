"""Imports the whole package, for the fork server that runs the tests' `instrument` commands."""

import importlib
import importlib.metadata
import pkgutil

import jinja2  # noqa: F401

import instrument

for module in pkgutil.walk_packages(instrument.__path__, "instrument."):
    if not module.name.endswith(".__main__"):
        importlib.import_module(module.name)
