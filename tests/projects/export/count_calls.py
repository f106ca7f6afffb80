"""count_calls.py OUTPUT SCRIPT ARGUMENT...: like `python -m cProfile -o OUTPUT`, but faster.

It leaves out built-in functions, and who called whom.
"""

import cProfile
import runpy
import sys

output = sys.argv[1]
sys.argv = sys.argv[2:]
with cProfile.Profile(builtins=False, subcalls=False) as profile:
    runpy.run_path(sys.argv[0], run_name="__main__")
profile.dump_stats(output)
