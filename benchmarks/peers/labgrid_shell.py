"""labgrid's ShellDriver, in its own environment, for console.py."""

import contextlib
import json
import sys
import time

from labgrid import Target
from labgrid.driver import SerialDriver, ShellDriver
from labgrid.resource import NetworkSerialPort
from pexpect import TIMEOUT

target = Target("board")
NetworkSerialPort(target, None, host="127.0.0.1", port=int(sys.argv[1]), protocol="raw")
console = SerialDriver(target, None)
shell = ShellDriver(target, None, prompt=r"@sim:\S+ ", login_prompt=" login: ", username="root")
target.activate(console)


def run(command, timeout_s):
    target.activate(shell)
    lines, _, status = shell.run(command, timeout=timeout_s, codec="latin-1")
    return "finished", "\n".join(lines), status


def recover():
    """What its user would do after a timeout: interrupt the command, or else suspend it."""
    for key in "cz":
        console.sendcontrol(key)
        console.settle(0.2, timeout=30.0)
    with contextlib.suppress(TIMEOUT):
        console.expect(shell.prompt, timeout=0)


print(json.dumps("started"), flush=True)
for line in sys.stdin:
    started_s = time.perf_counter()
    try:
        outcome, output, status = run(*json.loads(line))
    except TIMEOUT as error:
        outcome, output, status = "timeout", str(error), None
        recover()
    print(json.dumps([outcome, output, status, time.perf_counter() - started_s]), flush=True)
