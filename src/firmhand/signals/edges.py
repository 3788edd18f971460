"""Small questions about a line's edges."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from firmhand.formats.captures.capture import Digital
from firmhand.signals import pulses

Ticks = NDArray[np.int64]
Mask = NDArray[np.bool_]

FINE = 4  # parts of a tick, so that edges seen in one sample can be put in order


def rises(line: Digital) -> Ticks:
    return line.edges[int(line.starts_high) :: 2]


def falls(line: Digital) -> Ticks:
    return line.edges[int(not line.starts_high) :: 2]


def high_at(line: Digital, ticks: Ticks) -> Mask:
    is_high: Mask = (np.searchsorted(line.edges, ticks, "right") % 2 == 1) ^ line.starts_high
    return is_high


def ends_high(line: Digital) -> bool:
    return line.starts_high ^ (len(line.edges) % 2 == 1)


def level_word(is_high: bool) -> str:
    return "high" if is_high else "low"


def inverted(line: Digital) -> Digital:
    return replace(line, starts_high=not line.starts_high)


def finer(line: Digital) -> Digital:
    return replace(line, edges=line.edges * FINE)


def among(ticks: Ticks, others: Ticks) -> Mask:
    """`others` are in order."""
    found: Mask = np.searchsorted(others, ticks, "left") != np.searchsorted(others, ticks, "right")
    return found


def within(ticks: Ticks, starts: Ticks, ends: Ticks) -> Mask:
    """The spans are in order, and hold their start but not their end."""
    inside: Mask = np.searchsorted(starts, ticks, "right") > np.searchsorted(ends, ticks, "right")
    return inside


def held(line: Digital, starts: Ticks, ends: Ticks, is_high: bool) -> Digital:
    """The line, kept at one level during each span."""
    if not len(starts):
        return line
    moments = np.sort(np.concatenate([[0], line.edges, starts, ends]))
    levels = np.where(within(moments, starts, ends), is_high, high_at(line, moments))
    return Digital(line.name, bool(levels[0]), moments[1:][levels[1:] != levels[:-1]])


def without_spikes(line: Digital, shortest: float) -> tuple[Digital, Ticks]:
    """The line without shorter pulses, and where they were."""
    is_short = np.diff(line.edges) < shortest
    if not is_short.any():
        return line, line.edges[:0]
    is_first = is_short & ~np.append(False, is_short[:-1])
    return pulses.without(line, is_short), line.edges[:-1][is_first]


def usual_period(periods: Ticks, tick: int = 1) -> float:
    """Of a clock that pauses. A mean, since each period is rounded to whole samples."""
    middle = float(np.quantile(periods, 0.4, method="lower"))
    return float(periods[np.abs(periods - middle) <= max(middle / 4, tick)].mean())
