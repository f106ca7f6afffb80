"""The runtime modules, one package each. api.py says what a module is."""
