"""The data watchpoint unit, with its cycle counter and PC sample."""

from collections.abc import Callable
from typing import NamedTuple

from firmhand.sim.architecture import WORD_MASK
from firmhand.sim.boards import CoreDesign

_CTRL, _CYCCNT, _PCSR, _FIRST_COMPARATOR = 0x00, 0x04, 0x1C, 0x20
_COMPARATOR_BYTES, _MASK, _FUNCTION = 0x10, 0x4, 0x8
_CYCCNTENA = 1 << 0
_CTRL_WRITABLE = 0x007F_1FFF
_MATCHED = 1 << 24
_MAX_MASK_BITS = 0xF

# What FUNCTION's low bits make a comparator halt on, as (reads, writes).
_V7_FUNCTIONS = {0x5: (True, False), 0x6: (False, True), 0x7: (True, True)}
_V8_FUNCTIONS = {0x14: (True, True), 0x15: (False, True), 0x16: (True, False)}


class Watchpoint(NamedTuple):
    comparator: int
    address: int
    length: int
    on_read: bool
    on_write: bool

    def overlaps(self, address: int, size: int) -> bool:
        return address < self.address + self.length and self.address < address + size


class Dwt:
    def __init__(
        self, core: CoreDesign, cycles: Callable[[], int], sample_pc: Callable[[], int]
    ) -> None:
        self._core = core
        self._cycles = cycles
        self._sample_pc = sample_pc
        self._powered = False
        self._control = 0
        self._count = 0
        self._counted_until = 0
        end = _FIRST_COMPARATOR + core.watchpoints * _COMPARATOR_BYTES
        self._bases = range(_FIRST_COMPARATOR, end, _COMPARATOR_BYTES)
        self._words = dict.fromkeys(range(_FIRST_COMPARATOR, end, 4), 0)

    def power(self, on: bool) -> None:
        """DEMCR.TRCENA."""
        self._count_cycles()
        self._powered = on

    def read(self, offset: int) -> int:
        if offset == _CTRL:
            return self._core.watchpoints << 28 | self._control
        if offset == _CYCCNT:
            self._count_cycles()
            return self._count
        if offset == _PCSR:
            return self._sample_pc() if self._powered else 0
        value = self._words.get(offset, 0)
        if offset - _FUNCTION in self._bases:
            self._words[offset] &= ~_MATCHED
        return value

    def write(self, offset: int, value: int) -> None:
        self._count_cycles()
        has_counter = self._core.architecture >= 7
        if offset == _CTRL and has_counter:
            self._control = value & _CTRL_WRITABLE
        elif offset == _CYCCNT and has_counter:
            self._count = value
        elif offset - _MASK in self._bases:
            self._words[offset] = value & _MAX_MASK_BITS
        elif offset - _FUNCTION in self._bases:
            self._words[offset] = value & ~_MATCHED
        elif offset in self._bases:
            self._words[offset] = value

    def watchpoints(self) -> frozenset[Watchpoint]:
        found = set()
        for base in self._bases:
            function = self._words[base + _FUNCTION]
            if self._core.architecture >= 8:
                accesses, length = _V8_FUNCTIONS.get(function & 0x3F), 1 << (function >> 10 & 3)
            else:
                accesses, length = _V7_FUNCTIONS.get(function & 0xF), 1 << self._words[base + _MASK]
            if accesses and self._powered:
                found.add(Watchpoint(base, self._words[base] & -length, length, *accesses))
        return frozenset(found)

    def note_match(self, watchpoint: Watchpoint) -> None:
        self._words[watchpoint.comparator + _FUNCTION] |= _MATCHED

    def _count_cycles(self) -> None:
        now = self._cycles()
        if self._powered and self._control & _CYCCNTENA:
            self._count = (self._count + now - self._counted_until) & WORD_MASK
        self._counted_until = now
