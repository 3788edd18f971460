"""QEMU's GDB stub: run control, breakpoints and the ordinary registers."""

import re
from enum import IntEnum
from typing import NamedTuple

from firmhand.sim.errors import BusError
from firmhand.sim.qemu.process import Channel

XPSR, D0, FPSCR = 25, 26, 42

_WRITE_CHUNK_BYTES = 1024
_STEP, _STEP_WITHOUT_INTERRUPTS = 0x1, 0x7
_STEP_TIMEOUT_S = 2.0
_SIGTRAP = "T05"


class PointKind(IntEnum):
    BREAK = 1
    WRITE = 2
    READ = 3
    ACCESS = 4


class Point(NamedTuple):
    kind: PointKind
    address: int
    length: int = 2


class Stop(NamedTuple):
    trapped: bool
    watched_address: int | None


class Stub:
    """While QEMU runs, any byte stops it: only `interrupt` and `poll` may be called then."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._points: frozenset[Point] = frozenset()
        # Until a client has asked for the description, the stub numbers registers as for an FPA.
        self._ask("qXfer:features:read:target.xml:0,ffb")

    @property
    def is_watching(self) -> bool:
        return any(point.kind != PointKind.BREAK for point in self._points)

    def go(self) -> None:
        self._send("c")

    def poll(self) -> Stop | None:
        return self._stop() if self._channel.has(b"#") else None

    def interrupt(self) -> Stop:
        self._channel.send(b"\x03")
        return self._stop()

    def step(self, *, interrupts: bool = False) -> Stop:
        self._ask(f"Qqemu.sstep={_STEP if interrupts else _STEP_WITHOUT_INTERRUPTS:x}")
        self._send("s")
        # A step of a sleeping core does not end by itself.
        return self._stop() if self._channel.has(b"#", _STEP_TIMEOUT_S) else self.interrupt()

    def is_sleeping(self) -> bool:
        return b"halted" in bytes.fromhex(self._ask("qThreadExtraInfo,1"))

    def set_points(self, points: frozenset[Point]) -> None:
        for letter, changed in (("z", self._points - points), ("Z", points - self._points)):
            for kind, address, length in changed:
                self._ask(f"{letter}{kind:x},{address:x},{length:x}")
        self._points = points

    def read_register(self, number: int) -> int:
        return int.from_bytes(bytes.fromhex(self._ask(f"p{number:x}")), "little")

    def write_register(self, number: int, value: int, size: int = 4) -> None:
        self._ask(f"P{number:x}={value.to_bytes(size, 'little').hex()}")

    def read(self, address: int, length: int) -> bytes:
        """With the core's present privilege and security state."""
        reply = self._ask(f"m{address:x},{length:x}")
        if reply.startswith("E"):
            raise BusError(address)
        return bytes.fromhex(reply)

    def write(self, address: int, data: bytes) -> None:
        """To RAM or flash; devices ignore it."""
        for offset in range(0, len(data), _WRITE_CHUNK_BYTES):
            chunk = data[offset : offset + _WRITE_CHUNK_BYTES]
            if self._ask(f"M{address + offset:x},{len(chunk):x}:{chunk.hex()}") != "OK":
                raise BusError(address + offset)

    def _ask(self, request: str) -> str:
        self._send(request)
        return self._receive()

    def _send(self, request: str) -> None:
        self._channel.send(f"${request}#{sum(request.encode()) % 256:02x}".encode())

    def _receive(self) -> str:
        # What comes before the dollar is the last reply's checksum and an acknowledgement.
        reply = self._channel.until(b"#").partition(b"$")[2]
        self._channel.send(b"+")
        return reply.decode()

    def _stop(self) -> Stop:
        reply = self._receive()
        watch = re.search(r"watch:([0-9a-f]+)", reply)
        return Stop(reply.startswith(_SIGTRAP), int(watch[1], 16) if watch else None)
