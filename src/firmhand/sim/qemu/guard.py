"""Runs a command, and kills it when standard input closes, as it does however the parent dies."""

import os
import signal
import subprocess
import sys
import threading


def _kill_at_end_of_input(child: subprocess.Popen[bytes]) -> None:
    os.read(sys.stdin.fileno(), 1)
    child.kill()


if __name__ == "__main__":
    # Ctrl-C reaches the whole process group; the simulator decides what ends when.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    threading.Thread(target=_kill_at_end_of_input, args=(child,), daemon=True).start()
    sys.exit(child.wait() != 0)
