"""Time `true` through labgrid's ShellDriver. It runs in labgrid's own environment, for
run_command.py: each line on stdin asks for one command, and is answered with its seconds."""

import sys
import time

from labgrid import Target
from labgrid.driver import SerialDriver, ShellDriver
from labgrid.resource import NetworkSerialPort

target = Target("board")
NetworkSerialPort(target, None, host="127.0.0.1", port=int(sys.argv[1]), protocol="raw")
SerialDriver(target, None)
shell = ShellDriver(target, None, prompt=r"@sim:\S+ ", login_prompt=" login: ", username="root")
target.activate(shell)
for _ in sys.stdin:
    started_s = time.perf_counter()
    shell.run_check("true")
    print(time.perf_counter() - started_s, flush=True)
