"""Starts QEMU, stopped, with a connection to each of its interfaces."""

import contextlib
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from firmhand.sim.cable import LOOPBACK
from firmhand.sim.errors import SimulatorError
from firmhand.sim.listener import Listener
from firmhand.sim.qemu.pacing import ICOUNT_SHIFT

PROGRAM = "qemu-system-arm"
REPLY_TIMEOUT_S = 60.0
_CHANNELS = ("gdb", "qmp", "qtest", "uart")
_OPTIONS = (
    "-S -nodefaults -display none -accel tcg"
    f" -icount shift={ICOUNT_SHIFT},sleep=on"
    " -gdb chardev:gdb -mon chardev=qmp,mode=control -serial chardev:uart"
    " -object qtest,id=bus,chardev=qtest,log=none"
)


class Process:
    def __init__(self, guard: subprocess.Popen[bytes], folder: Path) -> None:
        self._guard = guard
        self.folder = folder
        self.sockets: dict[str, socket.socket] = {}

    def accept(self, channel: str, listener: Listener) -> socket.socket:
        deadline = time.monotonic() + REPLY_TIMEOUT_S
        while not select.select([listener.socket], [], [], 0.1)[0]:
            if self._guard.poll() is not None or time.monotonic() > deadline:
                raise self.failure()
        connection = self.sockets[channel] = listener.socket.accept()[0]
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def check_running(self) -> None:
        if self._guard.poll() is not None:
            raise self.failure()

    def failure(self) -> SimulatorError:
        """Why QEMU no longer answers."""
        output = (self.folder / "errors").read_text(errors="replace")
        reasons = [line for line in output.splitlines() if "warning" not in line]
        if "Lockup" in output:
            return SimulatorError(
                f"The firmware locked the core up, which ends QEMU ({reasons[0]}). "
                "The built-in board can be debugged in lockup."
            )
        return SimulatorError(f"QEMU has stopped answering. {' '.join(reasons[:3])}".strip())


class Channel:
    """A connection to QEMU. Losing it raises `SimulatorError`."""

    def __init__(self, process: Process, name: str) -> None:
        self._process = process
        self._socket = process.sockets[name]
        self._received = b""

    def send(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except OSError as error:
            raise self._process.failure() from error

    def has(self, marker: bytes, wait_s: float = 0) -> bool:
        while marker not in self._received:
            try:
                if not select.select([self._socket], [], [], wait_s)[0]:
                    return False
                more = self._socket.recv(65536)
            except (OSError, ValueError) as error:
                raise self._process.failure() from error
            if not more:
                raise self._process.failure()
            self._received += more
        return True

    def until(self, marker: bytes) -> bytes:
        if not self.has(marker, REPLY_TIMEOUT_S):
            raise self._process.failure()
        data, _, self._received = self._received.partition(marker)
        return data


@contextlib.contextmanager
def start_qemu(machine: str) -> Iterator[Process]:
    program = shutil.which(PROGRAM)
    if not program:
        raise SimulatorError(
            f"The board {machine} needs {PROGRAM}, which is not on the PATH. Install it with "
            "`sudo apt-get install qemu-system-arm` or `brew install qemu`, "
            "or leave out --board for the built-in board."
        )
    command = [program, "-machine", machine, *_OPTIONS.split()]
    with (
        tempfile.TemporaryDirectory(prefix="firmhand-qemu-") as folder,
        launch(command, _CHANNELS, Path(folder)) as process,
    ):
        yield process


def guarded(*command: str) -> list[str]:
    """The same command, killed once its standard input closes."""
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py")), *command]


@contextlib.contextmanager
def launch(command: list[str], channels: tuple[str, ...], folder: Path) -> Iterator[Process]:
    command = guarded(*command)
    with contextlib.ExitStack() as stack:
        listeners = {c: stack.enter_context(contextlib.closing(Listener(c))) for c in channels}
        for name, listener in listeners.items():
            address = f"host={LOOPBACK},port={listener.port}"
            command += ["-chardev", f"socket,id={name},{address},nodelay=on"]
        errors = stack.enter_context((folder / "errors").open("wb"))
        # The working directory is ours so that an abort leaves no core file in the user's.
        guard = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=errors, cwd=folder
        )
        process = Process(stack.enter_context(guard), folder)
        for name, listener in listeners.items():
            stack.enter_context(process.accept(name, listener))
            listener.close()
        yield process
