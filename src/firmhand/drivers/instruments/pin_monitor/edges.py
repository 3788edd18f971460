"""What a pin monitor's lines say about its pins. Host times are those of `time.monotonic`."""

import re
from dataclasses import dataclass

from firmhand.drivers.instruments.pin_monitor.clock import WRAP, DeviceClock

PLAIN_PIN = 2
_DEBOUNCE_S = 0.051
_EDGE = re.compile(r"([-+])(\d\d?) ([0-9A-F]{8})")
_SHORT = re.compile(r"SHORT ([0-9A-F]{1,8}) ([0-9A-F]{8})")
_CLOCK = re.compile(r"(NOW|LOST) ([0-9A-F]{8})")


@dataclass(frozen=True)
class Edge:
    pin: int
    is_rising: bool
    earliest_s: float
    latest_s: float
    lasted_s: float | None  # the level before it; None where its start was not seen


@dataclass(frozen=True)
class Loss:
    why: str
    earliest_s: float
    latest_s: float
    pins: tuple[int, ...] = ()  # none: any of them


Report = Edge | Loss


def pins_of(mask: int) -> tuple[int, ...]:
    return tuple(pin for pin in range(mask.bit_length()) if mask >> pin & 1)


class PlainEdges:
    """RISING and FALLING, of one pin, with no times."""

    def __init__(self) -> None:
        self.round_trip_s = 0.0
        self._level: bool | None = None
        self._edge_s: float | None = None
        self._checked_s = 0.0

    def hear(self, line: str, arrived_s: float) -> list[Report]:
        if line not in ("RISING", "FALLING"):
            return []
        is_rising = line == "RISING"
        missed = self._expect(not is_rising, arrived_s)
        lasted_s = None if self._edge_s is None else arrived_s - self._edge_s
        self._level, self._edge_s = is_rising, arrived_s
        earliest_s = arrived_s - _DEBOUNCE_S - self.round_trip_s
        return [*missed, Edge(PLAIN_PIN, is_rising, earliest_s, arrived_s, lasted_s)]

    def answered(self, level: bool, asked_s: float, arrived_s: float, late: bool) -> list[Report]:
        """Such a sketch restarts without a word, and forgets that it was subscribed to."""
        self.round_trip_s = arrived_s - asked_s
        if late and self._level is not None:
            missed = self._lose("it was silent for a while, and may have restarted", arrived_s)
        else:
            missed = self._expect(level, arrived_s)
        self._level, self._checked_s = level, asked_s
        return missed

    def forget(self) -> None:
        self._level = self._edge_s = None

    def _expect(self, level: bool, arrived_s: float) -> list[Report]:
        if self._level in (None, level):
            return []
        return self._lose("the level changed with no edge, so it may have restarted", arrived_s)

    def _lose(self, why: str, arrived_s: float) -> list[Report]:
        self.forget()
        return [Loss(why, self._checked_s - _DEBOUNCE_S, arrived_s)]


class TimedEdges:
    """The lines of firmware/pin_monitor, which carry its clock."""

    def __init__(self, ticks_per_s: int) -> None:
        self._ticks_per_s = ticks_per_s
        self._clock = DeviceClock(ticks_per_s)
        self._watched = 0
        self._watched_since: dict[int, float] = {}
        self._previous: dict[int, tuple[bool, float]] = {}
        self._complete_s = 0.0  # nothing was missed before this
        self._latest_s = self._asked_s = 0.0

    def answered(
        self, ticks: int, watched: int, is_fresh: bool, asked_s: float, arrived_s: float
    ) -> list[Report]:
        missed = self._lose("it restarted", arrived_s) if is_fresh and self._watched else []
        if is_fresh or (asked_s - self._asked_s) * self._ticks_per_s > WRAP / 4:
            self._clock = DeviceClock(self._ticks_per_s)  # its counter may be anywhere by now
            self._previous.clear()
            self._watched = 0
        device_s = self._clock.seconds(ticks)
        self._clock.was_read_after(device_s, asked_s)
        self._clock.was_read_before(device_s, arrived_s)
        self._watched_since |= dict.fromkeys(pins_of(watched & ~self._watched), device_s)
        if not self._watched:
            self._complete_s = asked_s
        elif self._latest_s < self._asked_s:  # it has had nothing to send since the last question
            self._complete_s = self._asked_s
        self._watched, self._asked_s = watched, asked_s
        return missed

    def hear(self, line: str, arrived_s: float) -> list[Report]:
        if not self._asked_s:
            return []
        if found := _EDGE.fullmatch(line):
            device_s = self._clock.seconds(int(found[3], 16))
            return self._edge(int(found[2]), found[1] == "+", device_s, arrived_s)
        if found := _SHORT.fullmatch(line):
            span = self._span(self._clock.seconds(int(found[2], 16)), arrived_s)
            pins = pins_of(int(found[1], 16))
            for pin in pins:
                self._previous.pop(pin, None)
            return [Loss("a pulse was too short to resolve", *span, pins)]
        if found := _CLOCK.fullmatch(line):
            device_s = self._clock.seconds(int(found[2], 16))
            self._clock.was_read_before(device_s, arrived_s)
            if found[1] == "NOW":
                return []
            return self._lose("they came faster than the serial line carries them", arrived_s)
        return self._lose("a line was garbled", arrived_s) if self._watched else []

    def _edge(self, pin: int, is_rising: bool, device_s: float, arrived_s: float) -> list[Report]:
        span = self._span(device_s, arrived_s)
        missed: list[Report] = []
        lasted_s = None
        before = self._previous.get(pin)
        if before and not before[1] < self._watched_since.get(pin, before[1]) <= device_s:
            if before[0] == is_rising:
                since_s = min(self._clock.bounds(before[1], arrived_s)[0], span[0])
                missed.append(Loss("a line was lost", since_s, span[1], (pin,)))
            else:
                lasted_s = device_s - before[1]
        self._previous[pin] = is_rising, device_s
        return [*missed, Edge(pin, is_rising, *span, lasted_s)]

    def _span(self, device_s: float, arrived_s: float) -> tuple[float, float]:
        """No report is dated before the one that preceded it."""
        earliest_s, latest_s = self._clock.bounds(device_s, arrived_s)
        self._complete_s, self._latest_s = earliest_s, max(self._latest_s, latest_s)
        return earliest_s, self._latest_s

    def _lose(self, why: str, arrived_s: float) -> list[Report]:
        self._previous.clear()
        self._latest_s = arrived_s
        return [Loss(why, self._complete_s, arrived_s)]
