"""How the runtime is built and linked on each platform. api.py says what a platform is."""
