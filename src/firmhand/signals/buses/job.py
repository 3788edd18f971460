"""One decoding, and how its lines are handed to sigrok: few samples, whatever the ticks."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from firmhand.formats.captures.capture import Capture, Digital
from firmhand.formats.captures.decoders import Annotation, Stage
from firmhand.model.text import printable
from firmhand.model.units import show
from firmhand.signals.buses.decoded import Decoded
from firmhand.signals.edges import FINE, Ticks
from firmhand.signals.timebase import Timebase

Annotate = Callable[[Capture, Sequence[Stage], Sequence[str]], list[Annotation]]


@dataclass(frozen=True)
class Feed:
    """Lines by their role, and the sample at which sigrok sees each moment when one changes."""

    lines: dict[str, Digital]
    moments: Ticks
    samples: Ticks
    rate_hz: int | None
    options: dict[str, str] = field(default_factory=dict)
    parts: int = 1  # of a tick, in which `lines` and `moments` are counted

    @classmethod
    def in_order(cls, lines: dict[str, Digital], ticks: int, options: dict[str, str]) -> "Feed":
        """For a clocked bus, where only the order of the edges matters. In FINE parts."""
        moments = moments_of(lines.values(), -FINE, (ticks + 1) * FINE)
        return cls(lines, moments, np.arange(len(moments)), None, options, FINE)

    @classmethod
    def scaled(
        cls, lines: dict[str, Digital], ticks: int, scale: float, longest: int, rate_hz: int | None
    ) -> "Feed":
        """`scale` samples for each tick, but no more than `longest` between two edges."""
        moments = moments_of(lines.values(), -1, ticks)
        steps = np.clip(np.diff(np.rint(moments * scale)), 0, longest).astype(np.int64)
        steps[0] = max(steps[0], 1)
        return cls(lines, moments, np.concatenate([[0], np.cumsum(steps)]), rate_hz)

    def capture(self) -> Capture:
        def moved(role: str, line: Digital) -> Digital:
            edges = self.samples[np.searchsorted(self.moments, line.edges)]
            if (np.diff(edges) == 0).any():
                edges, times = np.unique(edges, return_counts=True)
                edges = edges[times % 2 == 1]
            return Digital(role, line.starts_high, edges)

        lines = tuple(moved(role, line) for role, line in self.lines.items())
        return Capture(self.rate_hz, int(self.samples[-1]) + 1, lines)

    def in_ticks(self, annotations: list[Annotation]) -> list[Annotation]:
        if not annotations:
            return []
        # Not zip(*annotations): an iterator for each keeps the garbage collector busy.
        starts, ends = [each.start for each in annotations], [each.end for each in annotations]
        texts = [each.text for each in annotations]
        moments = np.interp(np.array([starts, ends], float), self.samples, self.moments)
        ticks = np.rint(moments.clip(0) / self.parts).astype(np.int64)
        return list(map(Annotation, *ticks.tolist(), texts))


def moments_of(lines: Iterable[Digital], first: int, last: int) -> Ticks:
    every = np.sort(
        np.concatenate([[first], *(line.edges for line in lines), [last]]), kind="stable"
    )
    moments: Ticks = every[np.diff(every, prepend=first - 1) > 0]
    return moments


@dataclass(frozen=True)
class Job:
    capture: Capture
    stage: Stage  # the one that reads the channels
    lines: dict[str, Digital]  # by role
    annotate: Annotate

    def run(self, feed: Feed, classes: str, stacked: Sequence[Stage] = ()) -> list[Annotation]:
        """The top decoder's annotations of the classes that match, in ticks."""
        bottom = replace(
            self.stage,
            channels={role: role for role in feed.lines},
            options=self.stage.options | feed.options,
        )
        stages = [bottom, *stacked]
        wanted = [name for name in stages[-1].decoder.classes if re.fullmatch(classes, name)]
        return feed.in_ticks(self.annotate(feed.capture(), stages, wanted)) if wanted else []

    def begin(self) -> Decoded:
        return Decoded(self.stage.decoder.name, [line.name for line in self.lines.values()])

    def name(self, role: str) -> str:
        """Such as "SDA", or "SDA (D1)"."""
        name = printable(self.lines[role].name)
        return name if role in name.lower() else f"{role.upper()} ({name})"

    @property
    def wiring(self) -> str:
        return " ".join(f"{role}={printable(line.name)}" for role, line in self.lines.items())

    @cached_property
    def resolution(self) -> float:
        """In ticks, how far an edge may be from its true time.

        A simulator's list of changes is exact, though all its times may be multiples of a bit.
        """
        widths = np.concatenate([np.diff(line.edges[:1000]) for line in self.lines.values()])
        step = self.capture.step
        if self.capture.is_sampled or (len(widths) and np.quantile(widths, 0.1) > 2.5 * step):
            return step
        return 0.0

    @cached_property
    def _timebase(self) -> Timebase:
        return Timebase.of(self.capture)

    def time(self, tick: float) -> str:
        return self._timebase.at(tick)

    def span(self, ticks: float) -> str:
        return self._timebase.span(ticks, most=3)

    def clock(self, decoded: Decoded, period: float | None) -> str:
        """Records the clock's rate, and returns a clause for the summary."""
        rate_hz = self.capture.rate_hz
        decoded.values["clock_hz"] = rate_hz / period if rate_hz and period else None
        if not period:
            return ""
        if not rate_hz:
            return f", clock period {period:.3g} samples (the file has no sample rate)"
        return f", clock {show(rate_hz / period, 'Hz', 3)}"
