"""Target memory through a GDB server."""

import re

from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.core_state import unwritable
from firmhand.drivers.probes.gdb.link import Link, lost, unhexed
from firmhand.drivers.probes.gdb.servers import Server
from firmhand.model.errors import Unreadable
from firmhand.model.memory import is_device

_HEADER_BYTES = 32
_DUMP_LINE = re.compile(r"^0x[0-9a-f]+: ((?:[0-9a-f]{2,8} )+)\s*$", re.MULTILINE)


class RemoteMemory:
    def __init__(self, link: Link, server: Server) -> None:
        self._link, self._server = link, server
        self._step = (link.packet_bytes - _HEADER_BYTES) // 8 * 4

    def read(self, address: int, length: int) -> bytes:
        data = b""
        while len(data) < length:  # a server may answer with less than it was asked for
            data += self._some(address + len(data), min(self._step, length - len(data)))
        return data

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little")

    def word_or_zero(self, address: int) -> int:
        """For a register that not every core has."""
        return int.from_bytes(self._fetch(address, 4), "little")

    def write(self, address: int, data: bytes, width: int | None = None) -> None:
        step = width or self._step
        for offset in range(0, len(data), step):
            part = data[offset : offset + step]
            if self._server.is_emulator and not self._fetch(address + offset, len(part)):
                reply = b""  # QEMU answers OK to a write where nothing is
            else:
                reply = self._link.ask(f"M{address + offset:x},{len(part):x}:{part.hex()}")
            if reply != b"OK":
                self._check_chip()
                raise unwritable(address, len(data))

    def write_word(self, address: int, value: int) -> None:
        self.write(address, value.to_bytes(4, "little"))

    def _some(self, address: int, length: int) -> bytes:
        """At least the first byte. Halving finds the first bad address."""
        if data := self._fetch(address, length):
            return data
        self._check_chip()
        while length > 1 and not is_device(address):
            length //= 2
            if data := self._fetch(address, length):
                return data
        raise Unreadable(address)

    def _check_chip(self) -> None:
        """An error reply does not say whether it is this address that fails, or all."""
        if not self._server.is_emulator and not self._fetch(reg.CPUID, 4):
            raise lost(
                "The chip has stopped answering the GDB server. It may have lost power or gone "
                "into deep sleep, or a debug wire is loose.",
                "target_lost",
            )

    def _fetch(self, address: int, length: int) -> bytes:
        if self._server.hides_bus_faults and is_device(address):
            return self._dump(address, length)
        data = (unhexed(self._link.ask(f"m{address:x},{length:x}")) or b"")[:length]
        return (
            self._dump(address, length) if self._server.hides_bus_faults and not any(data) else data
        )

    def _dump(self, address: int, length: int) -> bytes:
        """OpenOCD's own command reports the fault that its `m` packet turns into zeros."""
        width, command = next(
            each
            for each in ((4, "mdw"), (2, "mdh"), (1, "mdb"))
            if not (address | length) % each[0]
        )
        lines = _DUMP_LINE.findall(self._link.monitor(f"{command} {address:#x} {length // width}"))
        data = b"".join(bytes.fromhex(unit)[::-1] for line in lines for unit in line.split())
        return data if len(data) == length else b""
