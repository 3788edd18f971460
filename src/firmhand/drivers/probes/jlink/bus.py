"""The chip's memory, through the library."""

import contextlib
import struct
from collections.abc import Iterator
from typing import Any

import pylink

from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.core_state import believed, unwritable
from firmhand.model.errors import Unreadable
from firmhand.model.memory import is_device

_FORMATS = {1: "B", 2: "H", 4: "I"}


class Bus:
    """Raises `pylink.JLinkException` when it is the link that fails, and not an address."""

    def __init__(self, link: Any) -> None:
        self._link = link
        self.resets_seen = 0

    def dhcsr(self) -> int:
        """Reading clears the bit that tells of a reset, so every read comes through here."""
        words = self._link.memory_read(reg.DHCSR, 1, nbits=32)
        if not words:
            raise pylink.JLinkException("its debug registers cannot be read")
        dhcsr = believed(words[0])
        self.resets_seen += bool(dhcsr & reg.S_RESET_ST)
        return dhcsr

    def read(self, address: int, length: int) -> bytes:
        if len(data := bytes(self._try_read(address, length, None))) == length:
            return data
        self.dhcsr()
        if is_device(address):
            raise Unreadable(address)
        if length <= 4:
            return self.read_units(address, length, 1)
        # The library does not always say how far it got. Halving finds the first bad address.
        half = (length // 2 + 3) & ~3
        return self.read(address, half) + self.read(address + half, length - half)

    def read_units(self, address: int, length: int, width: int) -> bytes:
        data = b""
        # One by one, since pylink takes a count of bytes for one of units, and so hides a failure.
        for unit in range(address, address + length, width):
            if not (values := self._try_read(unit, 1, width * 8)):
                self.dhcsr()
                raise Unreadable(unit)
            data += values[0].to_bytes(width, "little")
        return data

    def read32(self, address: int) -> int:
        return int.from_bytes(self.read_units(address, 4, 4), "little")

    def _try_read(self, address: int, count: int, bits: int | None) -> list[int]:
        try:
            return list(self._link.memory_read(address, count, nbits=bits))
        except pylink.JLinkReadException:
            return []

    def write(self, address: int, data: bytes, width: int | None = None) -> None:
        runs = [(address, data, width)] if width else _aligned_runs(address, data)
        for start, part, size in runs:
            units = struct.unpack(f"<{len(part) // size}{_FORMATS[size]}", part)
            with contextlib.suppress(pylink.JLinkWriteException):
                if self._link.memory_write(start, units, nbits=size * 8) == len(part):
                    continue
            self.dhcsr()
            raise unwritable(address, len(data))

    def write32(self, address: int, value: int) -> None:
        self.write(address, value.to_bytes(4, "little"), 4)


def _aligned_runs(address: int, data: bytes) -> Iterator[tuple[int, bytes, int]]:
    while data:
        width = next(each for each in (4, 2, 1) if address % each == 0 and each <= len(data))
        length = len(data) & ~3 if width == 4 else width
        yield address, data[:length], width
        address, data = address + length, data[length:]
