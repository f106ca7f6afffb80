"""The package's version. It is here so that any layer can have it without importing the API."""

__version__ = "0.1.0"
