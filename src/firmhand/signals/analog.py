"""What an analog channel does: its levels, its timing and the shape of its edges."""

import math
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from firmhand.formats.captures.capture import Analog, Digital
from firmhand.model.text import count
from firmhand.model.units import show
from firmhand.signals.digital import measure_digital
from firmhand.signals.levels import Levels, Samples, crossings, find_levels, runts, without_gaps
from firmhand.signals.measured import Measured
from firmhand.signals.spectra import tones
from firmhand.signals.timebase import Timebase, digits_for

_EDGES_LOOKED_AT = 200
_SMOOTHED_TO = 25  # points on an edge
_NOISY, _NOISY_SMOOTHED_TO = 0.005, 6  # with noise above this share of the swing, fewer
_RESOLVED_FROM = 2  # samples from 10% to 90%


def measure_analog(channel: Analog, time: Timebase) -> Measured:
    name, unit = channel.name, channel.unit
    samples, gaps = without_gaps(channel.samples)
    if gaps == len(samples):
        return Measured(name, "no readings", "no readings: every sample is missing or overloaded")
    valid = channel.samples[np.isfinite(channel.samples)] if gaps else samples
    least, most = float(valid.min()), float(valid.max())
    mean = float(valid.mean(dtype=np.float64))
    rms = math.sqrt(np.einsum("i,i", valid, valid, dtype=np.float64) / len(valid))
    levels = find_levels(name, samples)

    def shown(value: float) -> str:
        """To a few thousandths of the swing, which is what a scope resolves."""
        error = (most - least) / 500
        return show(value if abs(value) > error / 2 else 0, unit, digits_for(value, error, 4))

    extremes = f"min {shown(least)}, max {shown(most)}"
    if least == most:
        measured = Measured(name, "constant", f"constant {shown(mean)}")
    elif levels.edges is None:
        finding = f"no clean edges, mean {shown(mean)}, {shown(most - least)} p-p"
        measured = Measured(name, "no edges", finding, [extremes, f"rms {shown(rms)}"])
    else:
        measured = measure_digital(levels.edges, time)
        finding = f"{shown(levels.low)} to {shown(levels.high)}, {measured.finding}"
        shape: list[str] = []
        if levels.are_flat:
            measured, shape = _with_shape(measured, samples, levels, levels.edges, time)
            measured = replace(measured, low_level=levels.low, high_level=levels.high)
            if found := runts(samples, levels):
                at, peak = found[0]
                finding += (
                    f", {count(len(found), 'runt pulse')} (to {shown(peak)} at {time.at(at)})"
                )
        elif measured.kind in ("constant", "few edges") and len(levels.edges.edges) < 3:
            shape.append(f"starts at {shown(samples[0])}, ends at {shown(samples[-1])}")
        details = [*shape, f"{extremes}, mean {shown(mean)}, rms {shown(rms)}", *measured.details]
        measured = replace(measured, finding=finding, details=details)
    peaks = tones(samples, time.rate_hz) if time.rate_hz and least < most else []
    if peaks and time.rate_hz:
        error = time.rate_hz / len(samples) / 2
        listed = ", ".join(
            f"{show(each.frequency_hz, 'Hz', digits_for(each.frequency_hz, error, 5))} "
            f"{show(each.level, unit, 2)}"
            for each in peaks
        )
        details = [*measured.details]
        details.insert(len(details) if levels.are_flat else 0, f"spectral peaks {listed}")
        measured = replace(measured, details=details)
    if gaps:
        missing = f"{count(gaps, 'sample')} missing or overloaded"
        measured = replace(measured, finding=f"{measured.finding} ({missing})")
    return replace(
        measured, unit=unit, minimum=least, maximum=most, mean=mean, rms=rms, peaks=peaks
    )


def _with_shape(
    measured: Measured, samples: Samples, levels: Levels, edges: Digital, time: Timebase
) -> tuple[Measured, list[str]]:
    bounds = np.concatenate([[0], edges.edges, [len(samples)]])
    times, shoots = [], []
    seconds: dict[bool, float | None] = {}
    beyond: dict[bool, float | None] = {}
    for rising in (True, False):
        every = np.arange(1 + (edges.starts_high == rising), len(bounds) - 1, 2)
        chosen = every[:: len(every) // _EDGES_LOOKED_AT + 1]
        around = np.column_stack([bounds[chosen - 1], bounds[chosen], bounds[chosen + 1]])
        word = "rise" if rising else "fall"
        ends = (levels.at(0.1), levels.at(0.9))[:: 1 if rising else -1]
        if (ticks := _transition(samples, around, ends)) is None:
            continue
        is_noisy = levels.noise > _NOISY * (levels.high - levels.low)
        points = _NOISY_SMOOTHED_TO if is_noisy else _SMOOTHED_TO
        block = int(ticks / points)  # noise makes a slow edge seem to end early
        if block > 1 and (smooth := _transition(_means(samples, block), around // block, ends)):
            ticks = smooth * block
        if ticks < _RESOLVED_FROM:
            times.append(f"{word} under {time.span(_RESOLVED_FROM)}")
        else:
            times.append(f"{word} {time.span(ticks, 0.3, 3)}")
            seconds[rising] = time.seconds(ticks)
        if share := _overshoot(samples, around, levels, rising):
            shoots.append(f"{'overshoot' if rising else 'undershoot'} {share:.0%}")
        beyond[rising] = 100 * share
    measured = replace(
        measured,
        rise_s=seconds.get(True),
        fall_s=seconds.get(False),
        overshoot_percent=beyond.get(True),
        undershoot_percent=beyond.get(False),
    )
    return measured, [", ".join(times + shoots)] if times else []


def _means(samples: Samples, block: int) -> Samples:
    blocks = samples[: len(samples) // block * block].reshape(-1, block)
    # numpy is slow along a short axis.
    means = blocks.mean(axis=1) if block >= 8 else reduce(np.add, blocks.T) / block
    return np.asarray(means, np.float32)


def _transition(
    samples: Samples, around: NDArray[np.int64], levels: tuple[float, ...]
) -> float | None:
    """The usual time from one level to the other. A row of `around` is an edge between its
    neighbours."""
    start_level, end_level = levels
    left, reached = crossings(samples, start_level), crossings(samples, end_level)
    if not (len(left) and len(reached)):
        return None
    before, edge, after = around.T
    starts = left[np.maximum(np.searchsorted(left, edge, side="right") - 1, 0)]
    ends = reached[np.minimum(np.searchsorted(reached, edge), len(reached) - 1)]
    is_whole = (before < starts) & (starts <= edge) & (edge <= ends) & (ends < after)
    if not is_whole.any():
        return None

    def exactly(at: NDArray[np.int64], level: float) -> NDArray[np.float64]:
        late = (samples[at] - level) / (samples[at] - samples[at - 1])
        return at.astype(np.float64) - late.astype(np.float64)

    took = exactly(ends[is_whole], end_level) - exactly(starts[is_whole], start_level)
    return float(np.median(took))


def _overshoot(samples: Samples, around: NDArray[np.int64], levels: Levels, rising: bool) -> float:
    """As a share of the swing; 0 where noise could account for it."""
    way, level = (1, levels.high) if rising else (-1, levels.low)
    early, late = [], []
    for _, edge, after in around:
        plateau = way * (samples[edge:after] - level)
        half = (len(plateau) + 1) // 2
        early.append(plateau[:half].max())
        late.append(plateau[half:].max(initial=0))
    peak, swing = float(np.median(early)), levels.high - levels.low
    is_noise = peak < 0.02 * swing or (peak < 2 * np.median(late) and peak < 6 * levels.noise)
    return 0.0 if is_noise else peak / swing
