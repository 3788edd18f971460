"""The chip's memory, through a core's access port."""

from collections.abc import Sequence
from typing import Any

from pyocd.core import exceptions

from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.core_state import believed, unwritable
from firmhand.drivers.probes.pyocd import batch
from firmhand.model.errors import Unreadable
from firmhand.model.memory import MemoryMap, Span, is_device


class Bus:
    def __init__(self, target: Any, ap: Any, memory_map: MemoryMap) -> None:
        self.ap = ap
        self.was_reset = False  # until whoever tells of it clears this
        self._target, self._memory_map = target, memory_map

    def flush(self) -> None:
        self._target.flush()

    def dhcsr(self, value: int | None = None) -> int:
        """Reading clears the bit that tells of a reset, so what is read comes through here."""
        dhcsr = believed(self.ap.read32(reg.DHCSR) if value is None else value)
        self.was_reset |= bool(dhcsr & reg.S_RESET_ST)
        return dhcsr

    def read_words(self, addresses: Sequence[int]) -> list[int]:
        pending = [self.ap.read32(address, now=False) for address in addresses]
        return [result() for result in pending]

    def read(self, address: int, length: int) -> bytes:
        try:
            return bytes(self.ap.read_memory_block8(address, length))
        except exceptions.TransferFaultError:
            self.dhcsr()  # raises if it is the link that fails, and not this address
            if is_device(address):
                raise Unreadable(address) from None
        if length <= 4:
            return self.read_units(address, length, 1)
        # Halving finds the first bad address, and gets past a fault that does not come again.
        half = (length // 2 + 3) & ~3
        return self.read(address, half) + self.read(address + half, length - half)

    def read_units(self, address: int, length: int, width: int) -> bytes:
        data = bytearray()
        for unit in range(address, address + length, width):
            try:
                data += self.ap.read_memory(unit, width * 8).to_bytes(width, "little")
            except exceptions.TransferFaultError:
                self.dhcsr()
                raise self._unreadable(unit) from None
        return bytes(data)

    def _unreadable(self, address: int) -> Unreadable:
        flash = [each for each in self._memory_map.of_kind("flash") if each.erased_is_readable]
        try:
            if any(address in each.span for each in flash):
                self.ap.read32(flash[0].span.start)
        except exceptions.TransferFaultError:
            error = Unreadable(address, "the chip has read protection on")
            error.next_step = "Unlocking erases all flash: ask your user to run `firmhand unlock`."
            return error
        return Unreadable(address)

    def write(self, address: int, data: bytes, width: int | None = None) -> None:
        try:
            if width is None:
                self.ap.write_memory_block8(address, data)
            else:
                for offset in range(0, len(data), width):
                    value = int.from_bytes(data[offset : offset + width], "little")
                    self.ap.write_memory(address + offset, value, width * 8)
            self.flush()
        except exceptions.TransferFaultError:
            self.dhcsr()
            raise unwritable(address, len(data)) from None

    def read_then_write(self, reads: Sequence[int], writes: Sequence[tuple[int, int]]) -> list[int]:
        try:
            pending = [self.ap.read32(address, now=False) for address in reads]
            for address, word in writes:
                self.ap.write32(address, word)
            self.flush()
            return [result() for result in pending]
        except exceptions.TransferFaultError:
            self.dhcsr()
            raise Unreadable(reads[0] if reads else writes[0][0]) from None

    def exchange(self, reads: Sequence[Span], writes: Sequence[tuple[int, int]]) -> list[bytes]:
        try:
            return batch.exchange(self.ap, reads, writes)
        except exceptions.TransferFaultError:
            self.dhcsr()
            raise Unreadable(reads[0].start) from None
