"""What an SPI bus's edges show: when a device is selected, and the mode. In FINE parts."""

from dataclasses import dataclass

import numpy as np

from firmhand.formats.captures.capture import Digital
from firmhand.signals import edges
from firmhand.signals.edges import FINE, Ticks

_PAUSE_PERIODS = 20  # ends a transaction, where no chip select does
_FEWEST_CHANGES = 3


@dataclass(frozen=True)
class Mode:
    cpol: int
    cpha: int

    @property
    def samples_on_rise(self) -> bool:
        return self.cpol == self.cpha

    def __str__(self) -> str:
        return f"mode {self.cpol * 2 + self.cpha}"


@dataclass(frozen=True)
class Windows:
    """Transactions. One that the capture cuts off starts at 0, or ends at its end."""

    starts: Ticks
    ends: Ticks

    def clocks(self, samplings: Ticks) -> Ticks:
        counted: Ticks = np.searchsorted(samplings, self.ends) - np.searchsorted(
            samplings, self.starts
        )
        return counted

    def as_line(self) -> Digital:
        """An active-low chip select."""
        return Digital("cs", True, np.column_stack([self.starts, self.ends]).ravel())


def selections(active_low: Digital, end: int) -> Windows:
    starts, ends = edges.falls(active_low), edges.rises(active_low)
    return Windows(
        starts if active_low.starts_high else np.insert(starts, 0, 0),
        ends if edges.ends_high(active_low) else np.append(ends, end),
    )


def widened(windows: Windows, samplings: Ticks, word: int) -> Windows:
    """A clock edge in the very sample of a select's edge counts if that makes whole words."""
    inner = Windows(windows.starts + (windows.starts > 0), windows.ends)
    missing = -inner.clocks(samplings) % word
    at_start, at_end = (edges.among(ticks, samplings) for ticks in (windows.starts, windows.ends))
    takes_start = at_start & (missing > 0) & (missing <= 1 + at_end)
    takes_end = at_end & (missing - takes_start == 1)
    return Windows(
        np.where(takes_start, windows.starts - 1, inner.starts), windows.ends + takes_end
    )


def bursts(samplings: Ticks, period: float, word: int, end: int) -> Windows:
    """Without a chip select, the clock's pauses show where words and transactions begin."""
    gaps = np.diff(samplings, prepend=0)
    pauses = np.flatnonzero(gaps > _PAUSE_PERIODS * period)
    hints = pauses if len(pauses) else np.flatnonzero(gaps > 1.4 * period + FINE)
    has_finished = end - samplings[-1] > _PAUSE_PERIODS * period
    if has_finished and not len(pauses):
        hints = np.append(hints, len(samplings))
    phase = int(np.bincount(hints % word).argmax()) if len(hints) else 0
    is_aligned = pauses % word == phase
    # A pause inside a word is an interrupt if the later ones are in step again.
    firsts = pauses[np.append(is_aligned[:-1] | ~is_aligned[1:], True)[: len(pauses)]]
    firsts = np.union1d(firsts, [0 if 0 in pauses else min(phase, len(samplings) - 1)])
    ends = samplings[np.append(firsts[1:], len(samplings)) - 1] + 1
    ends[-1] = ends[-1] if has_finished else end
    return Windows(samplings[firsts] - 1, ends)


def idle_level(clock: Digital, windows: Windows | None) -> int | None:
    """As the device is selected, or else during the clock's longest rests."""
    if windows is not None:
        moments = windows.starts[(windows.starts > 0) & (windows.clocks(clock.edges) > 1)] - 1
    else:
        widths = np.diff(clock.edges, prepend=0)
        moments = clock.edges[widths > 4 * np.median(widths)] - 1
    share = edges.high_at(clock, moments).mean() if len(moments) else 0.5
    return round(share) if abs(share - 0.5) > 0.4 else None


def shifts_on_rise(clock: Digital, data: Digital, windows: Windows | None) -> bool | None:
    """Data changes just after one edge of the clock, and is to be read at the other."""
    half = np.median(np.diff(clock.edges))
    after = np.searchsorted(clock.edges, data.edges, "right")
    is_inner = (after > 0) & (after < len(clock.edges))
    changes, after = data.edges[is_inner], after[is_inner]
    previous, following = clock.edges[after - 1], clock.edges[after]
    is_telling = following - previous <= 2 * half + FINE
    if windows is not None:
        is_telling &= edges.within(previous, windows.starts, windows.ends)
        is_telling &= edges.within(following, windows.starts, windows.ends)
    if is_telling.sum() < _FEWEST_CHANGES:
        return None
    share = edges.high_at(clock, changes[is_telling]).mean()
    return bool(share > 0.5) if abs(share - 0.5) > 0.4 else None
