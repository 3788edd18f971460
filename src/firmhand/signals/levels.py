"""The two levels of an analog signal, and its edges between them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firmhand.formats.captures.capture import Analog, Digital
from firmhand.signals.rhythm import find_rhythm

Samples = NDArray[np.float32]
_LOOKED_AT = 100_000
_HYSTERESIS = 0.15  # of the swing, on each side of the middle
_FLAT_SHARE = 0.6  # of the samples lie near the two levels; of a sine's, 0.41 do
_SETTLED = 0.15  # of the swing, from a level
_RUNT_NOISE = 0.02  # of the swing, rms: with more, noise on an edge would pass for a runt
_LEAST_LOGIC_SWING_V = 0.5
_LOGIC_THRESHOLD_V = 1.2  # below a high of 1.8 V logic, above a low of 5 V logic


@dataclass(frozen=True)
class Levels:
    low: float
    high: float
    noise: float  # rms
    are_flat: bool  # as a square wave's are, and a sine's are not
    edges: Digital | None  # None where there is only noise

    def at(self, share: float) -> float:
        return self.low + share * (self.high - self.low)


def without_gaps(samples: Samples) -> tuple[Samples, int]:
    """The reading before it stands in for each that is missing or overloaded. Gives how many."""
    is_valid = np.isfinite(samples)
    gaps = len(samples) - int(np.count_nonzero(is_valid))
    if gaps in (0, len(samples)):
        return samples, gaps
    source = np.where(is_valid, np.arange(len(samples)), is_valid.argmax())
    return samples[np.maximum.accumulate(source)], gaps


def find_levels(name: str, samples: Samples) -> Levels:
    least, most = float(samples.min()), float(samples.max())
    if least == most:
        return Levels(least, most, 0, False, None)
    at = np.arange(min(len(samples) - 1, _LOOKED_AT))
    if len(samples) - 1 > _LOOKED_AT:
        at = np.random.default_rng(0).integers(0, len(samples) - 1, _LOOKED_AT)
    picked = samples[at]
    bends = samples[at + 1] - 2 * picked + samples[np.maximum(at - 1, 0)]
    noise = 0.6 * float(np.median(np.abs(bends)))  # the rms of white noise that bends as much
    low, high = map(float, np.percentile(picked, [0.5, 99.5]))
    if high - low < max(0.2 * (most - least), 8 * noise):  # narrow pulses, or noise
        low, high, picked = least, most, samples
    middle = (low + high) / 2
    base, top = (
        float(np.median(side[:: len(side) // _LOOKED_AT + 1])) if len(side) else middle
        for side in (picked[picked < middle], picked[picked >= middle])
    )
    if are_flat := _are_flat(samples[at], base, top):
        low, high = base, top
    edges = _edges(name, samples, low, high, noise)
    is_noise = _is_noise(edges, most - least < 12 * noise, len(samples))
    return Levels(low, high, noise, are_flat, None if is_noise else edges)


def _are_flat(picked: Samples, base: float, top: float) -> bool:
    near = 0.1 * (top - base)
    share = ((np.abs(picked - base) <= near) | (np.abs(picked - top) <= near)).mean()
    return bool(share >= _FLAT_SHARE)


def _is_noise(edges: Digital, is_faint: bool, length: int) -> bool:
    rhythm = find_rhythm(edges, 1)
    if rhythm and rhythm.kind == "periodic" and rhythm.cycles * rhythm.period > length / 3:
        return False
    widths = np.diff(edges.edges)
    return is_faint or (len(widths) >= 16 and not rhythm and bool((widths <= 1).mean() > 0.25))


def crossings(samples: Samples, level: float) -> NDArray[np.int64]:
    """Each first sample on the other side."""
    above = samples > level
    return np.flatnonzero(above[1:] != above[:-1]) + 1


def runts(samples: Samples, levels: Levels) -> list[tuple[int, float]]:
    """Pulses that get near the middle and turn back, making no edge: each start and peak."""
    if levels.noise > _RUNT_NOISE * (levels.high - levels.low):
        return []
    found: list[tuple[int, float]] = []
    near = levels.at(0.5 - _HYSTERESIS), levels.at(0.5 + _HYSTERESIS)
    for share, furthest in ((_SETTLED, np.maximum), (1 - _SETTLED, np.minimum)):
        at = crossings(samples, levels.at(share))
        if len(at) > 1:
            # A stretch on the level's own side has its extreme there, and so is never near.
            peaks = furthest.reduceat(samples, at)[:-1]
            is_runt = (near[0] < peaks) & (peaks < near[1])
            found += zip(at[:-1][is_runt].tolist(), peaks[is_runt].tolist(), strict=True)
    return sorted(found)


def _edges(name: str, samples: Samples, low: float, high: float, noise: float) -> Digital:
    """Noise on a slow edge makes no second one: it counts once it has passed the hysteresis."""
    middle, least = (low + high) / 2, _HYSTERESIS * (high - low)
    margin = min(max(3 * noise, least), 2 * least)
    zones = (samples > middle + margin).view(np.int8) - (samples < middle - margin).view(np.int8)
    entries = np.append(0, np.flatnonzero(zones[1:] != zones[:-1]) + 1)
    entries = entries[zones[entries] != 0]
    if not len(entries):
        return Digital(name, bool(samples[0] > middle), entries)
    sides = zones[entries]
    passed = entries[1:][sides[1:] != sides[:-1]]
    halfway = crossings(samples, middle)
    if len(halfway) != len(passed):
        halfway = halfway[np.searchsorted(halfway, passed, side="right") - 1]
    return Digital(name, bool(sides[0] > 0), halfway)


def to_digital(channel: Analog) -> Digital:
    """Split halfway between its levels. A line at rest is high or low by its voltage."""
    samples, gaps = without_gaps(channel.samples)
    if gaps == len(samples):
        return Digital(channel.name, False, np.zeros(0, np.int64))
    levels = find_levels(channel.name, samples)
    swing = levels.high - levels.low
    if levels.edges and swing > 0.15 * max(abs(levels.high), abs(levels.low)):
        return levels.edges
    if swing > _LEAST_LOGIC_SWING_V and levels.are_flat:
        return _edges(channel.name, samples, levels.low, levels.high, levels.noise)
    return Digital(channel.name, levels.at(0.5) > _LOGIC_THRESHOLD_V, np.zeros(0, np.int64))
