"""Which exceptions are enabled, pending and active, and which of them comes next."""

from collections.abc import Callable, Iterable

from firmhand.sim.architecture import Vector
from firmhand.sim.builtin.bus import Device

THREAD_PRIORITY = 256
PRIORITY_BITS = 0xF0
_FIXED_PRIORITIES: dict[int, int] = {Vector.NMI: -2, Vector.HARD_FAULT: -1}
_ALWAYS_ENABLED = {Vector.NMI, Vector.HARD_FAULT, Vector.SVCALL, Vector.PENDSV, Vector.SYSTICK}
_ISER, _ICER, _ISPR, _ICPR, _IABR, _IPR = 0x100, 0x180, 0x200, 0x280, 0x300, 0x400
_BANK_BYTES = 0x80


class Nvic(Device):
    """Its register offsets count from the start of the System Control Space."""

    REGISTERS = range(_ISER, 0x500)

    def __init__(self, interrupts: int) -> None:
        super().__init__()
        self.interrupts = range(Vector.IRQ0, Vector.IRQ0 + interrupts)
        self.on_request: Callable[[], None] = lambda: None
        """Called when a peripheral raises its line."""
        self._high_lines: set[int] = set()
        self.reset()

    def reset(self) -> None:
        self.enabled: set[int] = set(_ALWAYS_ENABLED)
        self.pending: set[int] = set()
        self.active: set[int] = set()
        self.priorities: dict[int, int] = dict(_FIXED_PRIORITIES)
        self.grouping = 0

    def set_line(self, irq: int, high: bool) -> None:
        vector = Vector.IRQ0 + irq
        if not high:
            self._high_lines.discard(vector)
        elif vector not in self._high_lines:
            self._high_lines.add(vector)
            self.pending.add(vector)
            self.on_request()

    def activate(self, vector: int) -> None:
        self.pending.discard(vector)
        self.active.add(vector)

    def deactivate(self, vector: int) -> None:
        self.active.discard(vector)
        self._sample_lines()

    def group_priority(self, priority: int) -> int:
        return priority if priority < 0 else priority & -(2 << self.grouping)

    def priority_of(self, vector: int) -> int:
        return self.group_priority(self.priorities.get(vector, 0))

    def active_priority(self) -> int:
        return min(map(self.priority_of, self.active), default=THREAD_PRIORITY)

    def most_urgent(self, *, below: int | None = None) -> int | None:
        """Of the enabled and pending exceptions, or those of them numbered below `below`."""
        ready = [v for v in self.pending if v in self.enabled and (below is None or v < below)]
        return min(ready, key=lambda v: (self.priorities.get(v, 0), v), default=None)

    def read_priorities(self, first: int) -> int:
        return int.from_bytes([self.priorities.get(first + n, 0) for n in range(4)], "little")

    def write_priorities(self, first: int, value: int, lanes: int, settable: Iterable[int]) -> None:
        for vector in set(range(first, first + 4)).intersection(settable):
            shift = 8 * (vector - first)
            if lanes >> shift & 0xFF:
                self.priorities[vector] = value >> shift & PRIORITY_BITS

    def read(self, offset: int) -> int:
        if offset >= _IPR:
            return self.read_priorities(Vector.IRQ0 + offset - _IPR)
        members = self._members(offset)
        return sum(1 << bit for bit, vector in self._vectors(offset) if vector in members)

    def write(self, offset: int, value: int, lanes: int) -> None:
        if offset >= _IPR:
            self.write_priorities(Vector.IRQ0 + offset - _IPR, value, lanes, self.interrupts)
            return
        chosen = {vector for bit, vector in self._vectors(offset) if value >> bit & 1}
        if offset & -_BANK_BYTES in (_ISER, _ISPR):
            self._members(offset).update(chosen)
        elif offset & -_BANK_BYTES in (_ICER, _ICPR):
            self._members(offset).difference_update(chosen)
            self._sample_lines()

    def _sample_lines(self) -> None:
        self.pending |= self._high_lines - self.active

    def _members(self, offset: int) -> set[int]:
        banks = {
            _ISER: self.enabled,
            _ICER: self.enabled,
            _ISPR: self.pending,
            _ICPR: self.pending,
            _IABR: self.active,
        }
        return banks.get(offset & -_BANK_BYTES, set())

    def _vectors(self, offset: int) -> Iterable[tuple[int, int]]:
        first = 8 * (offset % _BANK_BYTES)
        return enumerate(self.interrupts[first : first + 32])
