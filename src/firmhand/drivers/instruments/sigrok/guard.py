"""Ends a sigrok-cli whose owner was killed: python -m firmhand.drivers.instruments.sigrok.guard PID

One that waits for a trigger writes nothing, so it would never notice, and would keep the device.
"""

import contextlib
import os
import signal
import sys

if __name__ == "__main__":
    sys.stdin.buffer.read()  # an owner that lives kills the guard before it closes this pipe
    with contextlib.suppress(OSError):
        os.kill(int(sys.argv[1]), signal.SIGTERM)
