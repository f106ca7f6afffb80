"""Turns the garbage collector off. It takes a quarter of the time of a short export script."""

import atexit
import gc

gc.disable()
atexit.register(gc.freeze)  # Python collects as it ends, even with the collector off.
