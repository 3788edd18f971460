"""Simulated time, counted in cycles of the core's clock."""

from typing import Protocol


class Timer(Protocol):
    def elapse(self, cycles: int) -> None: ...

    def cycles_to_event(self) -> int | None:
        """Until it next needs the core's attention; None for never."""


class Clock:
    def __init__(self, hz: int) -> None:
        self.hz = hz
        self.cycles = 0
        self.timers: list[Timer] = []

    def advance(self, cycles: int) -> None:
        self.cycles += cycles
        for timer in self.timers:
            timer.elapse(cycles)

    def cycles_to_event(self, at_most_s: float) -> int:
        events = filter(None, (timer.cycles_to_event() for timer in self.timers))
        return min([max(1, int(at_most_s * self.hz)), *events])
