"""Ends a program whose owner was killed: python -m firmhand.drivers.guard PID AFTER_S

It would otherwise run on with no time limit, and keep its device or its files from the next owner.
Standard error may be the reading end of its output, since a pipe with no reader would end it early.
"""

import contextlib
import os
import sys
import threading


def _drain() -> None:
    with contextlib.suppress(OSError):
        while os.read(2, 1 << 16):
            pass


if __name__ == "__main__":
    sys.stdin.buffer.read()  # an owner that lives kills the guard before it closes this pipe
    from firmhand import system

    if after_s := float(sys.argv[2]):
        threading.Thread(target=_drain, daemon=True).start()
    system.end_family(int(sys.argv[1]), after_s)
