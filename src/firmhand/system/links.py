"""Serial ports, USB and sockets."""

import os
import re
import socket
import sys
from typing import Any

_PROBE_EVERY_S = 5
_PSEUDO_TERMINAL = re.compile(r"/dev/(pts/\d+|ttys\d{3,})")  # on Linux, and on macOS


def keep_modem_lines_on_close(port: Any) -> None:
    """Without this a POSIX system drops DTR on close, and the next open resets some boards."""
    if sys.platform != "win32":
        import termios

        attributes = termios.tcgetattr(port.fileno())
        attributes[2] &= ~termios.HUPCL
        termios.tcsetattr(port.fileno(), termios.TCSANOW, attributes)


def has_modem_lines(port: str) -> bool:
    """A pseudo-terminal, as an emulator or socat makes, has none for an open to raise."""
    return not _PSEUDO_TERMINAL.fullmatch(os.path.realpath(port))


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
