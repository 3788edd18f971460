"""Everything that differs by operating system."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any


def _own_group() -> dict[str, Any]:
    options: dict[str, Any]
    if sys.platform == "win32":
        options = {
            "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        }
    else:
        options = {"start_new_session": True}
    return options


def start_program(command: str | list[str], cwd: Path) -> "subprocess.Popen[bytes]":
    """Text goes to the system's shell. Its errors are mixed into its output."""
    return subprocess.Popen(
        command,
        shell=isinstance(command, str),
        cwd=cwd,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        **_own_group(),
    )


def end_program(process: "subprocess.Popen[bytes]") -> None:
    """Kill what `start_program` started, if it still runs; on POSIX, with its children."""
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)


_PROBE_EVERY_S = 5


def start_module(
    module: str, *arguments: str, cwd: Path, log: IO[bytes] | None = None, piped: bool = False
) -> "subprocess.Popen[bytes]":
    """Run one of our modules out of reach of the terminal's Ctrl-C and hang-up."""
    return subprocess.Popen(
        # -P: files in the user's folder must not shadow modules.
        [sys.executable, "-P", "-m", module, *arguments],
        cwd=cwd,
        stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
        stdout=subprocess.PIPE if piped else log,
        stderr=log,
        **_own_group(),
    )


def keep_modem_lines_on_close(port: Any) -> None:
    """Without this a POSIX system drops DTR on close, and the next open resets some boards."""
    if sys.platform != "win32":
        import termios

        attributes = termios.tcgetattr(port.fileno())
        attributes[2] &= ~termios.HUPCL
        termios.tcsetattr(port.fileno(), termios.TCSANOW, attributes)


def notice_silent_loss(connection: socket.socket) -> None:
    """A pulled cable closes nothing, and by default goes unnoticed for two hours."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if sys.platform == "darwin":
        idle = socket.TCP_KEEPALIVE
    else:
        idle = socket.TCP_KEEPIDLE
    timing = {idle: _PROBE_EVERY_S, socket.TCP_KEEPINTVL: _PROBE_EVERY_S, socket.TCP_KEEPCNT: 3}
    for option, value in timing.items():
        connection.setsockopt(socket.IPPROTO_TCP, option, value)


def serial_access_hint() -> str:
    if sys.platform == "linux" and os.geteuid() != 0:
        return "On Linux, `sudo usermod -aG dialout $USER` and a new login give access to ports."
    return ""


def usb_access_hint() -> str:
    hints = {
        "linux": "On Linux a probe also needs a udev rule that gives your user access to it.",
        "win32": "On Windows an ST-Link also needs ST's USB driver.",
    }
    return hints.get(sys.platform, "")


ReadKeys = Callable[[], bytes]


@contextlib.contextmanager
def raw_keyboard() -> Iterator[ReadKeys]:
    """Every key as it is pressed, Ctrl-C too, with no echo."""
    if sys.platform == "win32":
        import msvcrt

        yield lambda: msvcrt.getwch().encode()
    else:
        import termios
        import tty

        keyboard = sys.stdin.fileno()
        settings = termios.tcgetattr(keyboard)
        tty.setraw(keyboard, termios.TCSANOW)
        try:
            yield lambda: os.read(keyboard, 4096)
        finally:
            termios.tcsetattr(keyboard, termios.TCSANOW, settings)
