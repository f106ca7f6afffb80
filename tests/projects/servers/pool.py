"""pool.py LIBRARY STEP...: calls a library's work() from a pool of threads."""

import ctypes
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

THREADS = 4
HOT = 20_000
CALLS_IN_THREAD = 10_000_000
PROCESSORS = sorted(os.sched_getaffinity(0))

pool = ThreadPoolExecutor(THREADS)
barrier = threading.Barrier(THREADS)


def in_every_thread(action):
    def act_together(number):
        # Calls are lost only while two processors run at once.
        os.sched_setaffinity(0, [PROCESSORS[number % len(PROCESSORS)]])
        barrier.wait()
        action()

    list(pool.map(act_together, range(THREADS)))


for step in sys.argv[2:]:
    if step == "start-pool":
        in_every_thread(lambda: None)
    elif step == "load":
        library = ctypes.CDLL(sys.argv[1])
    elif step == "heat-in-c":
        library.heat()
    elif step == "heat-in-python":
        for _ in range(HOT):
            library.work(ctypes.c_long(1))

in_every_thread(lambda: library.work(ctypes.c_long(CALLS_IN_THREAD)))
