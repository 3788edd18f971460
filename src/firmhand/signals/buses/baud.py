"""Measure a serial line's bit time from its edges alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np

from firmhand.formats.captures.capture import Digital
from firmhand.signals.buses.uart_frames import EXAMINED_EDGES, Format, Frame, Stretch
from firmhand.signals.edges import without_spikes

FEWEST_SAMPLES = 2.5  # in a bit
_STANDARD = (
    *(110, 300, 600, 1200, 2400, 4800, 9600, 14400, 19200, 28800, 31250, 38400, 57600, 74880),
    *(115200, 230400, 250000, 460800, 500000, 921600, 1000000, 1500000, 2000000, 3000000),
)
_LONGEST_RUN = 11  # bits at the start bit's level
_STEP = 1.005
_CLEAN, _DISTORTED = 0.1, 0.3  # how far from its place an edge may lie, in bits
_PLACES = 4
_PLENTY = 20  # edges
_USUAL = (Format(8), Format(9))  # by length, these stand for 7E1 and 8E1 too
_RARE = (Format(7), Format(6), Format(5), Format(10))


@dataclass(frozen=True)
class BitTime:
    ticks: float
    doubt: float  # as a fraction
    is_certain: bool  # False where a shorter one would explain the edges too
    stretch: Stretch


def standard_near(baud: float, tolerance: float = 0.025) -> int | None:
    nearest = min(_STANDARD, key=lambda rate: abs(baud / rate - 1))
    return nearest if abs(baud / nearest - 1) <= tolerance else None


def measure_line(
    line: Digital, ticks: int, resolution: float, rate_hz: float | None
) -> list[BitTime]:
    """At several places, since a line may start with noise or change its rate."""
    line = _without_spikes(line)
    total = len(line.edges)
    if total < 2:
        return []
    whole = min(total, EXAMINED_EDGES)

    def measured(size: int, slack: float) -> list[BitTime]:
        skips = np.linspace(0, total - size, min(_PLACES, math.ceil(total / size)), dtype=int)
        stretches = [Stretch.of(line, ticks, skip, size) for skip in skips.tolist()]
        return [bit for each in stretches if (bit := _measure(each, slack, resolution, rate_hz))]

    found = measured(whole, _CLEAN)
    for size, slack in [(whole, _DISTORTED), (whole // _PLACES, _CLEAN)]:
        if size >= _PLENTY and not any(bit.is_certain for bit in found):
            # A clean fit gives way to a loose one only if it is suspiciously fine.
            least = 2 * found[0].ticks if found and slack == _DISTORTED else 0
            better = [bit for bit in measured(size, slack) if bit.is_certain and bit.ticks > least]
            found = better or found
    return [bit for bit in found if bit.is_certain] or found[:1]


def _without_spikes(line: Digital) -> Digital:
    """Those that are far too short to be bits, whatever the rate."""
    widths = np.diff(line.edges)
    if len(widths) <= 2:
        return line
    usual = min(np.quantile(widths[level::2], 0.6, method="higher") for level in (0, 1))
    return without_spikes(line, min(usual, np.quantile(widths, 0.6, method="lower")) / 16)[0]


def _measure(
    stretch: Stretch, slack: float, resolution: float, rate_hz: float | None
) -> BitTime | None:
    """The longest bit time that puts the edges of whole frames on boundaries between bits."""
    usual: list[tuple[float, list[Frame]]] = []
    rare: list[tuple[float, list[Frame]]] = []
    for bit, is_inverted in _candidates(stretch, slack, resolution):
        for shape in (*_USUAL, *_RARE):
            form = Format(shape.data_bits, is_inverted=is_inverted)
            if fit := _fit(stretch, bit, form, slack, resolution):
                if _is_varied(*fit) and not usual:
                    return _bit_time(stretch, *fit, resolution, is_certain=True)
                (usual if shape in _USUAL else rare).append(fit)
                break
    found = usual or rare
    if not found or slack == _DISTORTED:
        return None
    best = next((fit for fit in found if rate_hz and standard_near(rate_hz / fit[0])), found[0])
    is_alone = found[0][0] < 1.1 * found[-1][0] and len(stretch.edges) > 4
    return _bit_time(stretch, *best, resolution, is_certain=is_alone and _has_single_bits(*best))


def fits(stretch: Stretch, bit: float, form: Format, resolution: float) -> bool:
    """Whether a sender with about this bit time could have made the edges."""
    frames = stretch.frames(bit, form)
    allowed = _allowed(bit, _DISTORTED, resolution)
    return bool(frames) and not any(f.is_bad or f.is_break or f.error > allowed for f in frames)


def _allowed(bit: float, slack: float, resolution: float) -> float:
    return min(slack + resolution / bit, 0.45)


def _candidates(stretch: Stretch, slack: float, resolution: float) -> list[tuple[float, bool]]:
    """Longest first, with their polarity."""
    found = [
        (bit, is_inverted)
        for is_inverted in (False, True)
        for bit in _common_measures(stretch, is_inverted, slack, resolution)
    ]
    return sorted(found, reverse=True)


def _common_measures(
    stretch: Stretch, is_inverted: bool, slack: float, resolution: float
) -> Iterator[float]:
    """Pulses at the start bit's level last whole bits. The others last a bit at least."""
    widths = np.diff(stretch.edges).astype(float)
    active = widths[int(stretch.starts_high == is_inverted) :: 2]
    if not len(active):
        return
    short = float(np.quantile(widths, 0.1, method="lower"))
    longest = (short + resolution) / (1 - slack)
    shortest = max(short / _LONGEST_RUN, FEWEST_SAMPLES * resolution)
    bits = longest / _STEP ** np.arange(max(math.log(longest / shortest, _STEP), 0))
    runs = active / bits[:, None]
    misses = np.abs(runs - np.rint(runs).clip(1, _LONGEST_RUN))
    is_whole = misses <= np.minimum(slack + resolution / bits, 0.45)[:, None]
    passed = np.flatnonzero(is_whole.mean(axis=1) >= 0.7)
    costs = (misses.clip(0, 0.5) ** 2).mean(axis=1)
    if slack == _DISTORTED:  # blind to a delay that all these pulses share
        costs = -np.abs(np.exp(2j * np.pi * runs).mean(axis=1))
    for group in np.split(passed, np.flatnonzero(np.diff(passed) > 1) + 1):
        if len(group):
            yield float(bits[group[np.argmin(costs[group])]])


def _fit(
    stretch: Stretch, bit: float, form: Format, slack: float, resolution: float
) -> tuple[float, list[Frame]] | None:
    """The bit time made exact, and the frames that agree with it, if nearly all do."""
    for allowed in (0.5, _allowed(bit, slack, resolution)):
        frames = stretch.frames(bit, form)
        tolerates_errors = slack == _DISTORTED
        good = [
            frame
            for frame in frames
            if frame.edges and frame.error <= allowed and (tolerates_errors or not frame.is_bad)
        ]
        breaks = sum(frame.is_break for frame in frames)
        if len(good) < 0.85 * (len(frames) - breaks) or len(good) <= 2 * breaks:
            return None
        if tolerates_errors and median(len(frame.edges) for frame in good) < 3:
            return None  # lone pulses, as those of a slower rate are, fit loosely by chance
        covered = sum(len(frame.edges) + 1 for frame in good) + 2 * breaks
        if len(stretch.edges) < _PLENTY and covered < len(stretch.edges) / 2:
            return None
        # A slow rise delays every second edge, but not those of the start edge's direction.
        offsets = np.array([edge for frame in good for edge in frame.edges[1::2]], float)
        if len(offsets) < _PLENTY // 2:
            offsets = np.array([edge for frame in good for edge in frame.edges], float)
        places = np.rint(offsets / bit).clip(1)
        bit = float(offsets @ places / (places @ places))
    return bit, good


def _is_varied(bit: float, frames: list[Frame]) -> bool:
    """Varied data hardly ever has all its pulses last a multiple of two bits, or of three."""
    places = {round(edge / bit) for frame in frames for edge in frame.edges}
    is_varied = len(places) >= 5 and len({frame.value for frame in frames}) >= 4
    return is_varied and _has_single_bits(bit, frames)


def _has_single_bits(bit: float, frames: list[Frame]) -> bool:
    """A bit time far below the shortest pulses fits almost anything."""
    widths = [b - a for frame in frames for a, b in pairwise([0, *frame.edges])]
    return sum(width < 1.5 * bit for width in widths) >= len(widths) / 8


def _bit_time(
    stretch: Stretch, bit: float, frames: list[Frame], resolution: float, *, is_certain: bool
) -> BitTime:
    span = sum(frame.edges[-1] for frame in frames) / len(frames)
    return BitTime(bit, resolution / span / math.sqrt(min(len(frames), 4)), is_certain, stretch)
