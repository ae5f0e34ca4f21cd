"""For each process of the suite. Python's collector takes a third of their time by default."""

import atexit
import gc

gc.set_threshold(200_000)
atexit.register(gc.freeze)
