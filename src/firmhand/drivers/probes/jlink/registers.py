"""A halted core's registers, and which of them it has."""

import ctypes
from collections.abc import Sequence
from typing import Any

import pylink
from pyocd.coresight.core_ids import CORE_TYPE_NAME

from firmhand.drivers.probes import core_state
from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.jlink.bus import Bus
from firmhand.model.errors import Unreadable
from firmhand.model.target import FPU_REGISTERS, GENERAL_REGISTERS

_ID_PFR1, _DAUTHSTATUS = 0xE000_ED44, 0xE000_EFB8
_MAINLINE = 0xF
_ARMV7_AND_EARLIER = range(0xC00, 0xD00)  # part numbers
_SECURITY_EXTENSION = 0xF << 4
_SECURE_DEBUG = 0b11 << 4
# Up to here the library numbers registers as the DCRSR does. It keeps copies, which it writes back.
_LAST_KEPT = 20


class Registers:
    def __init__(self, link: Any, dll: Any, bus: Bus) -> None:
        self._link, self._dll, self._bus = link, dll, bus
        cpuid = bus.read32(reg.CPUID)
        part = cpuid >> 4 & 0xFFF
        self.core = CORE_TYPE_NAME.get((cpuid >> 24, part), f"core 0x{cpuid:08x}")
        self.is_armv8m = part not in _ARMV7_AND_EARLIER
        self.present = frozenset(self._present(is_mainline=cpuid >> 16 & 0xF == _MAINLINE))

    def _present(self, *, is_mainline: bool) -> list[str]:
        names = [*GENERAL_REGISTERS, "xpsr", "msp", "psp", "control", "primask"]
        if is_mainline:
            names += [
                "basepri",
                "faultmask",
                *(FPU_REGISTERS if self._word_or_0(reg.MVFR0) else ()),
            ]
        if self.is_armv8m and is_mainline:
            names += ["msplim_ns", "psplim_ns"]
        if self.is_armv8m and self._has_secure_state():
            names += ["msp_ns", "psp_ns", "msp_s", "psp_s", "msplim_s", "psplim_s"]
        return names

    def _has_secure_state(self) -> bool:
        """A Cortex-M23 has no ID_PFR1."""
        return bool(
            self._word_or_0(_ID_PFR1) & _SECURITY_EXTENSION
            or self._word_or_0(_DAUTHSTATUS) & _SECURE_DEBUG
        )

    def _word_or_0(self, address: int) -> int:
        try:
            return self._bus.read32(address)
        except Unreadable:
            return 0

    def read(self, names: Sequence[str]) -> dict[str, int]:
        numbers = {reg.REGISTER_NUMBERS[name] for name in names}
        words = self._read_kept([number for number in numbers if number <= _LAST_KEPT])
        for number in numbers - words.keys():
            self._transfer(number)
            words[number] = self._bus.read32(reg.DCRDR)
        values = {name: words[reg.REGISTER_NUMBERS[name]] for name in names}
        for name in values.keys() & reg.PACKED_SHIFTS.keys():
            values[name] = values[name] >> reg.PACKED_SHIFTS[name] & 0xFF
        return values

    def _read_kept(self, numbers: list[int]) -> dict[int, int]:
        """pylink's own call drops the status of each, and so gives 0 for one that failed."""
        count = len(numbers)
        words, failures = (ctypes.c_uint32 * count)(), (ctypes.c_uint8 * count)()
        indices = (ctypes.c_uint32 * count)(*numbers)
        if count and (
            self._dll.JLINKARM_ReadRegs(indices, words, failures, count) or any(failures)
        ):
            raise pylink.JLinkException("its registers cannot be read")
        return dict(zip(numbers, words, strict=True))

    def write(self, name: str, value: int) -> None:
        number = reg.REGISTER_NUMBERS[name]
        if (shift := reg.PACKED_SHIFTS.get(name)) is not None:
            value = self._read_kept([number])[number] & ~(0xFF << shift) | (value & 0xFF) << shift
        if number <= _LAST_KEPT:
            self._link.register_write_multiple([number], [value])
        # The library's copy would reach the core only on a restart, and be lost on letting go.
        self._bus.write32(reg.DCRDR, value)
        self._transfer(number | reg.DCRSR_WRITE)

    def _transfer(self, selector: int) -> None:
        self._bus.write32(reg.DCRSR, selector)
        if ~self._bus.dhcsr() & (reg.S_HALT | reg.S_REGRDY):
            raise core_state.left_halt()
