"""Turn a stream of logic samples into the edges around a trigger."""

from collections import deque
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from firmhand.formats.captures.capture import Digital
from firmhand.formats.captures.limits import check_size

MAX_EDGES = 50_000_000

_Rows = NDArray[np.uint8]  # a row of bytes for each sample
_Levels = NDArray[np.bool_]


def _levels(rows: _Rows, bit: int) -> _Levels:
    levels: _Levels = (rows[:, bit // 8] & (1 << bit % 8)) != 0
    return levels


def _meets(letter: str, before: _Levels, now: _Levels) -> _Levels:
    level = now if letter in "1r" else ~now
    if letter in "01":
        return level
    changed: _Levels = before != now
    return changed if letter == "e" else changed & level


class Window:
    """Keeps `length` samples, of which up to `lead` come before the first one that meets the whole
    trigger: a bit and one of sigrok's letters for each of its conditions."""

    def __init__(
        self, bits: Mapping[str, int], length: int, trigger: Mapping[int, str], lead: int
    ) -> None:
        self._bits, self._length, self._trigger, self._lead = bits, length, trigger, lead
        self.seen = self.kept = 0
        self.start: int | None = None if trigger else 0  # among the samples seen
        self.trigger_tick: int | None = None
        self._rest = b""
        self._earlier: deque[_Rows] = deque()
        self._earlier_count = 0
        self._first: dict[str, bool] = {}
        self._last: dict[str, bool] = {}
        self._edges: dict[str, list[NDArray[np.int64]]] = {name: [] for name in bits}
        self._edge_count = 0

    @property
    def is_full(self) -> bool:
        return self.kept >= self._length

    def feed(self, data: bytes, unit: int) -> None:
        """A sample takes `unit` bytes, and may be split between two calls."""
        data = self._rest + data
        whole = len(data) - len(data) % unit
        self._rest = data[whole:]
        if whole:
            rows = np.frombuffer(data, np.uint8, whole).reshape(-1, unit)
            (self._search if self.start is None else self._keep)(rows)
            self.seen += len(rows)

    def _search(self, rows: _Rows) -> None:
        before = np.concatenate([self._earlier[-1][-1:] if self._earlier else rows[:1], rows[:-1]])
        met = np.logical_and.reduce(
            [
                _meets(letter, _levels(before, bit), _levels(rows, bit))
                for bit, letter in self._trigger.items()
            ]
        )
        if not met.any():
            self._earlier.append(rows)
            self._earlier_count += len(rows)
            while self._earlier_count - len(self._earlier[0]) > self._lead:
                self._earlier_count -= len(self._earlier.popleft())
            return
        at = int(met.argmax())
        self.trigger_tick = min(self._lead, self._earlier_count + at)
        self.start = self.seen + at - self.trigger_tick
        skipped = self._earlier_count + at - self.trigger_tick
        self._keep(np.concatenate([*self._earlier, rows])[skipped:])
        self._earlier.clear()

    def _keep(self, rows: _Rows) -> None:
        rows = rows[: self._length - self.kept]
        for name, bit in self._bits.items() if len(rows) else ():
            levels = _levels(rows, bit)
            last = self._last.get(name, self._first.setdefault(name, bool(levels[0])))
            edges = np.flatnonzero(np.diff(levels, prepend=last)) + self.kept
            self._edges[name].append(edges)
            self._last[name] = bool(levels[-1])
            self._edge_count += len(edges)
        check_size(self._edge_count, MAX_EDGES, "edges")
        self.kept += len(rows)

    def channels(self) -> tuple[Digital, ...]:
        return tuple(
            Digital(name, self._first[name], np.concatenate(edges))
            for name, edges in self._edges.items()
        )
