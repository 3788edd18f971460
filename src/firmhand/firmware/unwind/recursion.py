"""Skipping through deep recursion, since a probe would take seconds to read the whole stack."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from firmhand.firmware.thumb.code import plain_word
from firmhand.firmware.unwind.frames import Call
from firmhand.firmware.unwind.rules import Entry
from firmhand.model.target import Memory

MAX_CYCLE_CALLS = 12
MAX_SKIPPED_CALLS = 50_000
# This much must have been read, and have repeated exactly, before any is skipped.
MIN_CYCLES = 4
MIN_REPEATED_BYTES = 512


class _Link(NamedTuple):
    call: Call
    entry: Entry | None


class Shortcut:
    """Watches one walk for a cycle of calls."""

    def __init__(self, memory: Memory, stack_top: Callable[[int], int]) -> None:
        self._stack_top = stack_top
        self._memory = memory
        self._links: list[_Link] = []
        self._repeats = [0] * (MAX_CYCLE_CALLS + 1)  # by period: how many calls have repeated
        self._allowance = MAX_SKIPPED_CALLS

    def note(self, call: Call, entry: Entry | None) -> None:
        is_plain = call.tail_call or (entry and entry.return_slot and not call.is_exact)
        if not is_plain:
            self._links.clear()
            return
        self._links.append(_Link(call, entry))
        for period in range(1, MAX_CYCLE_CALLS + 1):
            repeats = len(self._links) > period and self._links[-1 - period].call.pc == call.pc
            self._repeats[period] = self._repeats[period] + 1 if repeats else 0

    def calls_ahead(self) -> list[Call]:
        """The calls that go on with the cycle, found by sampling their return addresses."""
        for period in range(1, MAX_CYCLE_CALLS + 1):
            if stride := self._stride(period):
                earlier, cycle = self._links[-2 * period : -period], self._links[-period:]
                sp = cycle[-1].call.sp or 0
                limit = min(self._allowance // period, (self._stack_top(sp) - sp) // stride)
                cycles = self._cycles_ahead(cycle, stride, limit)
                self._links.clear()
                self._allowance -= cycles * period
                return [
                    _moved(before.call, link.call, turn * stride)
                    for turn in range(1, cycles + 1)
                    for before, link in zip(earlier, cycle, strict=True)
                ]
        return []

    def _stride(self, period: int) -> int | None:
        """The stack that each cycle takes, once enough of them have taken the same."""
        cycles = self._repeats[period] // period if self._links else 0
        if cycles < MIN_CYCLES:
            return None
        last, before = (self._links[-1 - n * period].call.sp or 0 for n in range(2))
        stride = last - before
        if stride * cycles < MIN_REPEATED_BYTES:
            return None
        first = self._links[-1 - cycles * period].call.sp or 0
        return stride if last - first == stride * cycles else None

    def _cycles_ahead(self, cycle: list[_Link], stride: int, limit: int) -> int:
        returns = [(e.return_slot, e.return_address) for _, e in cycle if e and e.return_slot]

        def repeats_at(turn: int) -> bool:
            return turn <= limit and all(
                plain_word(self._memory, slot + turn * stride) == address
                for slot, address in returns
            )

        # Doubling never looks far beyond the end, where another task's stack may hold the same.
        known, step = 0, max(1, MIN_REPEATED_BYTES // stride)
        while repeats_at(known + step):
            known, step = known + step, 2 * step
        while step > 1:
            step = (step + 1) // 2
            known += step if repeats_at(known + step) else 0
        return known if known and repeats_at(known - 1) else 0


def _moved(earlier: Call, call: Call, distance: int) -> Call:
    """`call`, further up the stack. What the cycle before shows to vary is read when wanted."""
    view, before = call.registers, earlier.registers
    moving = {name for name, slot in view.slots.items() if slot != before.slots.get(name)}
    recovered = {
        name: value if value == before.register(name) else None
        for name, value in view.recovered.items()
        if name not in moving
    }
    recovered["sp"] = call.sp and call.sp + distance
    slots = {name: slot + distance * (name in moving) for name, slot in view.slots.items()}
    view = replace(view, recovered=recovered, slots=slots)
    return replace(call, registers=view, cfa=call.cfa and call.cfa + distance, sampled=True)
