"""Peaks: in an analyser's sweep, and in the spectrum of a waveform."""

import math

import numpy as np
from numpy.typing import NDArray

from firmhand.formats.captures.capture import Spectrum
from firmhand.model.text import count
from firmhand.model.units import show
from firmhand.signals.measured import Measured, Peak
from firmhand.signals.timebase import digits_for

_TONES_TOLD = 3
_PEAKS_TOLD = 5
_CANDIDATES = 200
_LEAST_RISE_DB = 10
_LOBE = 2  # bins on each side of a tone, under a Hann window


def tones(samples: NDArray[np.float32], rate_hz: float) -> list[Peak]:
    """The strongest, with their amplitudes; none that does not stand out from its surroundings."""
    length = _quick_length(len(samples))
    if length < 64:
        return []
    window = np.arange(length, dtype=np.float32)
    window *= np.float32(2 * math.pi / length)
    np.subtract(1, np.cos(window, out=window), out=window)  # in place: fresh memory is slow
    window *= samples[:length] - samples[:length].mean()
    size = np.abs(np.fft.rfft(window, norm="forward"))
    found = []
    for at in _highest_tops(size, size.max() / 100):
        floor = np.median(size[max(at - 50, 0) : at + 50])
        if _LOBE <= at < len(size) - _LOBE and size[at] > 8 * floor:
            left, top, right = size[at - 1 : at + 2].tolist()
            offset = 2 * (right - left) / (left + 2 * top + right)  # exact for this window
            lobe = size[at - _LOBE : at + _LOBE + 1].astype(np.float64)
            amplitude = math.sqrt((lobe**2).sum() * 8 / 3)
            found.append(Peak((at + offset) * rate_hz / length, amplitude))
    return sorted(found, key=lambda each: -each.level)[:_TONES_TOLD]


def _quick_length(most: int) -> int:
    """An FFT of a length with a large prime factor takes many times as long."""
    odd: list[int] = [3**threes * 5**fives for threes in range(6) for fives in range(9)]
    return max(each << (most // each).bit_length() - 1 for each in odd if each <= most)


def _highest_tops(values: NDArray[np.floating], least: float) -> list[int]:
    above = np.flatnonzero(values >= least)
    left, right = values[np.maximum(above - 1, 0)], values[np.minimum(above + 1, len(values) - 1)]
    tops = above[(values[above] >= left) & (values[above] >= right)]
    if len(tops) > _CANDIDATES:
        tops = np.sort(tops[np.argpartition(-values[tops], _CANDIDATES)[:_CANDIDATES]])
    return [int(at) for at in tops[np.argsort(-values[tops], kind="stable")]]


def measure_spectrum(spectrum: Spectrum) -> Measured:
    is_valid = np.isfinite(spectrum.levels_dbm)
    hertz, levels = spectrum.frequencies_hz[is_valid], spectrum.levels_dbm[is_valid]
    if not len(levels):
        return Measured(spectrum.name, "no readings", "no readings")
    floor = float(np.median(levels))
    rise = max(_LEAST_RISE_DB, 2.3 * (floor - float(np.percentile(levels, 16))))
    chosen: list[int] = []
    for at in _highest_tops(levels, floor + rise):
        valleys = (levels[min(at, other) : max(at, other) + 1].min() for other in chosen)
        if all(levels[at] - valley >= rise for valley in valleys):
            chosen.append(at)
    spacing = float(np.ptp(hertz)) / max(len(hertz) - 1, 1)

    def frequency(at: int) -> str:
        return show(hertz[at], "Hz", digits_for(hertz[at], spacing, 10))

    told = [f"{levels[at]:.1f} dBm at {frequency(at)}" for at in chosen or [int(levels.argmax())]]
    finding = f"peak {told[0]}" if chosen else f"no peak stands out (highest {told[0]})"
    details = [f"then {', '.join(told[1:_PEAKS_TOLD])}"] if told[1:] else []
    if len(told) > _PEAKS_TOLD:
        details.append(count(len(told) - _PEAKS_TOLD, "lower peak"))
    sweep = f"{frequency(0)} to {frequency(-1)} in steps of {show(spacing, 'Hz')}"
    details.append(sweep + (f", RBW {show(rbw, 'Hz')}" if (rbw := spectrum.resolution_hz) else ""))
    return Measured(
        spectrum.name,
        "spectrum",
        f"{finding}, noise floor {floor:.0f} dBm",
        details,
        unit="dBm",
        peaks=[Peak(float(hertz[at]), float(levels[at])) for at in chosen],
        noise_floor_dbm=floor,
    )
