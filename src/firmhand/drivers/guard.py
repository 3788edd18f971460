"""Ends a program whose owner was killed: python -m firmhand.drivers.guard PID AFTER_S

It would otherwise run on with no time limit, and keep its device or its files from the next owner.
"""

import sys

if __name__ == "__main__":
    sys.stdin.buffer.read()  # an owner that lives kills the guard before it closes this pipe
    from firmhand import system

    system.end_family(int(sys.argv[1]), float(sys.argv[2]))
