"""Free what an earlier ELF or dump has left. Python counts objects and not bytes to decide when
to look for cycles among old ones, so by itself it lets many builds' worth pile up."""

import gc
import threading
import time
from collections.abc import Callable

_EVERY_S = 5.0
_SHARE_OF_TIME = 0.005  # a collection stops every thread, and a large ELF makes it long


def collect_after_work(stopping: threading.Event, calls_made: Callable[[], int]) -> None:
    seen, took_s = calls_made(), 0.0
    while not stopping.wait(max(_EVERY_S, took_s / _SHARE_OF_TIME)):
        if (calls := calls_made()) != seen:
            started_s = time.thread_time()
            gc.collect()
            seen, took_s = calls, time.thread_time() - started_s
