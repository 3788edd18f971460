"""The System Control Block, after the Architecture Reference Manuals of ARMv6-M to ARMv8-M."""

import struct
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from firmhand.model.errors import Unreadable
from firmhand.model.target import Memory, Stopped, read_word

SCB = 0xE000ED00
SFSR, SFAR = 0xE000EDE4, 0xE000EDE8
FPCCR, FPCAR = 0xE000EF34, 0xE000EF38
_OFFSETS = {
    "cpuid": 0x00,
    "icsr": 0x04,
    "vtor": 0x08,
    "shcsr": 0x24,
    "cfsr": 0x28,
    "hfsr": 0x2C,
    "mmfar": 0x34,
    "bfar": 0x38,
}
_BLOCK = struct.Struct("<15I")
_BASELINE_ARCHITECTURE = 0xC

THREAD_MODE, RESET, NMI, HARD_FAULT, MEM_MANAGE, BUS_FAULT, USAGE_FAULT, SECURE_FAULT = range(8)
SVCALL, PENDSV, FIRST_INTERRUPT = 11, 14, 16
FAULTS = range(HARD_FAULT, SECURE_FAULT + 1)
EXCEPTION_NUMBER = 0x1FF  # in xPSR and ICSR
XPSR_THUMB = 1 << 24
XPSR_REALIGNED = 1 << 9  # in a stacked xPSR
DHCSR_LOCKUP = 1 << 19
CFSR_MSTKERR, CFSR_STKERR, CFSR_STKOF = 1 << 4, 1 << 12, 1 << 20
CFSR_MMARVALID = 1 << 7

_EXCEPTION_NAMES = {
    **dict(enumerate(("thread mode", "Reset", "NMI", "HardFault", "MemManage", "BusFault"))),
    6: "UsageFault",
    7: "SecureFault",
    11: "SVCall",
    12: "DebugMonitor",
    14: "PendSV",
    15: "SysTick",
}


def exception_name(number: int) -> str:
    if number >= FIRST_INTERRUPT:
        return f"IRQ {number - FIRST_INTERRUPT}"
    return _EXCEPTION_NAMES.get(number, f"exception {number}")


def exception_of(stop: Stopped) -> int:
    """In whose handler it runs; 0 in thread mode."""
    return (stop.register("xpsr") or 0) & EXCEPTION_NUMBER


def word_or_none(memory: Memory, address: int) -> int | None:
    with suppress(Unreadable):
        return read_word(memory, address)
    return None


@dataclass(frozen=True)
class Scb:
    """A register that is absent or cannot be read counts as 0."""

    cpuid: int
    icsr: int
    vtor: int
    shcsr: int
    cfsr: int
    hfsr: int
    mmfar: int
    bfar: int

    @classmethod
    def read(cls, memory: Memory) -> Self:
        try:
            block = _BLOCK.unpack(memory.read(SCB, _BLOCK.size))
            words = {name: block[offset // 4] for name, offset in _OFFSETS.items()}
        except Unreadable:
            words = {name: word_or_none(memory, SCB + at) or 0 for name, at in _OFFSETS.items()}
        if _is_baseline(words["cpuid"]):
            words.update(cfsr=0, hfsr=0, mmfar=0, bfar=0)
        return cls(**words)

    @property
    def is_baseline(self) -> bool:
        """Cortex-M0, M0+, M1 and M23: no fault status registers, and no unaligned accesses."""
        return _is_baseline(self.cpuid)

    @property
    def is_armv8m(self) -> bool:
        """Arm numbers its ARMv6-M and ARMv7-M cores 0xCxx."""
        return bool(self.cpuid) and self.cpuid >> 12 & 0xF != 0xC

    @property
    def active_exception(self) -> int:
        return self.icsr & EXCEPTION_NUMBER

    def vector(self, memory: Memory, number: int) -> int | None:
        """An entry of the vector table in use. Entry 0 is the top of the main stack."""
        return word_or_none(memory, (self.vtor & ~0x7F) + 4 * number)


def _is_baseline(cpuid: int) -> bool:
    return cpuid >> 16 & 0xF == _BASELINE_ARCHITECTURE
