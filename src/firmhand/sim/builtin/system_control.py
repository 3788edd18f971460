"""The System Control Block of a Cortex-M3 r1p1 with no MPU (ARMv7-M manual, B3.2)."""

from collections.abc import Callable

from firmhand.sim.architecture import (
    AIRCR_KEY,
    AIRCR_SYSRESETREQ,
    ICSR_PENDSVCLR,
    ICSR_PENDSVSET,
    Vector,
)
from firmhand.sim.builtin.bus import Device
from firmhand.sim.builtin.nvic import Nvic

_ICTR, _CPUID, _ICSR, VTOR, _AIRCR, SCR, CCR, _SHPR1 = 0x004, *range(0xD00, 0xD1C, 4)
_SHCSR, CFSR, HFSR, _MMFAR, BFAR, _STIR = 0xD24, 0xD28, 0xD2C, 0xD34, 0xD38, 0xF00
SCR_SLEEPONEXIT, SCR_SLEEPDEEP = 1 << 1, 1 << 2
CCR_NONBASETHRDENA, CCR_UNALIGN_TRP, CCR_DIV_0_TRP, CCR_STKALIGN = 1 << 0, 1 << 3, 1 << 4, 1 << 9
HFSR_VECTTBL, HFSR_FORCED, HFSR_DEBUGEVT = 1 << 1, 1 << 30, 1 << 31

_WRITABLE = {VTOR: 0x3FFF_FF80, SCR: 0x16, CCR: 0x31B, _MMFAR: 0xFFFF_FFFF, BFAR: 0xFFFF_FFFF}
_SHPR = range(_SHPR1, _SHCSR)
_DEBUG_MONITOR = 12
_CONFIGURABLE = (*range(Vector.MEM_MANAGE, Vector.SECURE_FAULT), 11, _DEBUG_MONITOR, 14, 15)
_AIRCR_READ_KEY = 0xFA05_0000
_ICSR_RETTOBASE, _ICSR_ISRPENDING = 1 << 11, 1 << 22
_ICSR_SETS = {1 << 31: Vector.NMI, ICSR_PENDSVSET: Vector.PENDSV, 1 << 26: Vector.SYSTICK}
_ICSR_CLEARS = {ICSR_PENDSVCLR: Vector.PENDSV, 1 << 25: Vector.SYSTICK}
_SHCSR_ACTIVE = {
    0: Vector.MEM_MANAGE,
    1: Vector.BUS_FAULT,
    3: Vector.USAGE_FAULT,
    7: Vector.SVCALL,
    10: Vector.PENDSV,
    11: Vector.SYSTICK,
}
_SHCSR_PENDING = {
    12: Vector.USAGE_FAULT,
    13: Vector.MEM_MANAGE,
    14: Vector.BUS_FAULT,
    15: Vector.SVCALL,
}
_SHCSR_ENABLED = {16: Vector.MEM_MANAGE, 17: Vector.BUS_FAULT, 18: Vector.USAGE_FAULT}


class SystemControl(Device):
    """Its register offsets count from the start of the System Control Space."""

    RESET_VALUES = {_ICTR: 1, _CPUID: 0x411F_C231, CCR: CCR_STKALIGN} | dict.fromkeys(
        (VTOR, SCR, CFSR, HFSR), 0
    )

    def __init__(self, nvic: Nvic, current_exception: Callable[[], int]) -> None:
        super().__init__()
        self._nvic = nvic
        self._current_exception = current_exception
        self.reset_requested = False

    def reset(self) -> None:
        super().reset()
        self.reset_requested = False

    def read(self, offset: int) -> int:
        if offset == _ICSR:
            return self._read_icsr()
        if offset == _AIRCR:
            return _AIRCR_READ_KEY | self._nvic.grouping << 8
        if offset in _SHPR:
            return self._nvic.read_priorities(Vector.MEM_MANAGE + offset - _SHPR1)
        if offset == _SHCSR:
            return sum(1 << bit for bit, vector, members in self._shcsr_bits() if vector in members)
        return super().read(offset)

    def write(self, offset: int, value: int, lanes: int) -> None:
        nvic = self._nvic
        if offset in _WRITABLE:
            super().write(offset, value & _WRITABLE[offset], lanes)
        elif offset in (CFSR, HFSR):
            self.words[offset] &= ~value
        elif offset == _ICSR:
            nvic.pending -= {vector for bit, vector in _ICSR_CLEARS.items() if value & bit}
            nvic.pending |= {vector for bit, vector in _ICSR_SETS.items() if value & bit}
        elif offset == _AIRCR and value >> 16 == AIRCR_KEY:
            nvic.grouping = value >> 8 & 0b111
            self.reset_requested = bool(value & AIRCR_SYSRESETREQ)
        elif offset in _SHPR:
            nvic.write_priorities(Vector.MEM_MANAGE + offset - _SHPR1, value, lanes, _CONFIGURABLE)
        elif offset == _SHCSR:
            for bit, vector, members in self._shcsr_bits():
                if lanes >> bit & 1:
                    (members.add if value >> bit & 1 else members.discard)(vector)
        elif offset == _STIR and Vector.IRQ0 + value in nvic.interrupts:
            nvic.pending.add(Vector.IRQ0 + value)

    def _read_icsr(self) -> int:
        nvic = self._nvic
        flags = {bit: vector in nvic.pending for bit, vector in _ICSR_SETS.items()}
        flags[_ICSR_RETTOBASE] = len(nvic.active) <= 1
        flags[_ICSR_ISRPENDING] = not nvic.pending.isdisjoint(nvic.interrupts)
        numbers = (nvic.most_urgent() or 0) << 12 | self._current_exception()
        return numbers | sum(bit for bit, is_set in flags.items() if is_set)

    def _shcsr_bits(self) -> list[tuple[int, Vector, set[int]]]:
        groups = (
            (_SHCSR_ACTIVE, self._nvic.active),
            (_SHCSR_PENDING, self._nvic.pending),
            (_SHCSR_ENABLED, self._nvic.enabled),
        )
        return [(bit, vector, members) for bits, members in groups for bit, vector in bits.items()]
