"""When, by the host's clock, the pin monitor's counter had a given value."""

from collections import deque

WRAP = 1 << 32
_FASTEST = 1.006  # a ceramic resonator is off by up to 0.5%
_KEPT = 16  # of each kind of sighting


class DeviceClock:
    """It assumes only that the counter is never faster than `_FASTEST`. So its bounds also hold
    for a slow one, and for an emulator's that stalls."""

    def __init__(self, ticks_per_s: int) -> None:
        self._ticks_per_s = ticks_per_s
        self._latest: int | None = None
        self._not_before: deque[tuple[float, float]] = deque(maxlen=_KEPT)
        # The first and the last one used, for edges that wait through many questions.
        self._anchors: list[tuple[float, float]] = []
        self._not_after: deque[tuple[float, float]] = deque(maxlen=_KEPT)

    def seconds(self, ticks: int) -> float:
        """Device time, which does not wrap. Call it at least once in every half turn."""
        if self._latest is not None:
            ticks = self._latest + (ticks - self._latest + WRAP // 2) % WRAP - WRAP // 2
        self._latest = ticks
        return ticks / self._ticks_per_s

    def was_read_after(self, device_s: float, host_s: float) -> None:
        self._not_before.append((device_s, host_s))
        self._anchors = self._anchors or [(device_s, host_s)]

    def was_read_before(self, device_s: float, host_s: float) -> None:
        self._not_after.append((device_s, host_s))

    def bounds(self, device_s: float, arrived_s: float) -> tuple[float, float]:
        """The earliest and latest host time of something that the host heard of at `arrived_s`."""
        sightings = [*self._anchors, *self._not_before]
        after = [(d, h) for d, h in sightings if d <= device_s] or self._anchors[:1]
        read_s, asked_s = best = max(after, key=lambda each: each[1] - each[0] / _FASTEST)
        self._anchors[1:] = [best]
        earliest = asked_s + (device_s - read_s) / _FASTEST
        before = [h - (d - device_s) / _FASTEST for d, h in self._not_after if d >= device_s]
        latest = min([arrived_s, *before])
        if earliest > latest:  # the counter is too fast after all
            return max(h for _, h in after), arrived_s
        return earliest, latest
