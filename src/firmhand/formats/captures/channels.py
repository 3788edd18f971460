"""The columns of a CSV export as digital and analog channels."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from firmhand.formats.captures import limits
from firmhand.formats.captures.capture import Analog, Capture, Digital
from firmhand.formats.captures.changes import from_levels
from firmhand.formats.captures.headings import Labelled
from firmhand.formats.captures.limits import Malformed, check_size

_OVERLOAD = 1e30  # SCPI instruments write 9.9E37
_POD = re.compile(r"D(\d\d?) ?- ?D(\d\d?)", re.IGNORECASE)


def scaled(each: Labelled) -> NDArray[np.float64]:
    return each.column.values if each.scale == 1 else each.column.values * each.scale


def is_logic(channel: Labelled) -> bool:
    values = channel.column.values
    is_binary = not channel.unit and bool(((values == 0) | (values == 1) | np.isnan(values)).all())
    return bool(_POD.fullmatch(channel.name)) or is_binary


def require_logic(channels: list[Labelled]) -> None:
    for channel in channels:
        if not is_logic(channel):
            raise Malformed(
                f"has times that are not evenly spaced, and values other than 0 and 1 in "
                f"{channel.name}: export raw samples, with a column for each channel"
            )


def _pod_bits(channel: Labelled) -> range:
    """Empty unless each of its numbers holds several digital channels."""
    if not (pod := _POD.fullmatch(channel.name)):
        return range(0)
    first, last = sorted(map(int, pod.groups()))
    return range(first, last + 1)


def check_pods(channels: list[Labelled]) -> None:
    check_size(sum(len(_pod_bits(each)) or 1 for each in channels), limits.MAX_CHANNELS, "channels")
    edges = 0
    for pod in filter(_pod_bits, channels):
        with np.errstate(invalid="ignore"):
            levels = pod.column.values[np.isfinite(pod.column.values)].astype(np.int64)
        edges += int(np.bitwise_count((levels[1:] ^ levels[:-1]).view(np.uint64)).sum())
    check_size(edges, limits.MAX_EDGES, "edges")


def digital_of(channel: Labelled, ticks: NDArray[np.int64]) -> Iterator[Digital]:
    values = channel.column.values[: len(ticks)]
    is_given = np.isfinite(values)
    ticks, levels = ticks[is_given], values[is_given].astype(np.int64)
    if not len(ticks):
        raise Malformed(f"has no time for the samples of {channel.name}")
    if numbers := _pod_bits(channel):
        for bit, number in enumerate(numbers):
            yield from_levels(f"D{number}", ticks, (levels >> bit & 1).astype(np.bool_))
    else:
        yield from_levels(channel.name, ticks, levels != 0)


def _analog(channel: Labelled) -> Analog:
    values = scaled(channel)
    is_overloaded = (values > _OVERLOAD) | (values < -_OVERLOAD)
    with np.errstate(over="ignore"):
        samples = values.astype(np.float32)
    samples[is_overloaded] = np.nan
    return Analog(channel.name, channel.unit, samples)


def sampled(channels: list[Labelled], rate: float | None, start_s: float) -> Capture:
    length = len(channels[0].column.values)
    digital: list[Digital] = []
    analog = []
    for channel in channels:
        if is_logic(channel):
            digital += digital_of(channel, np.arange(length))
        else:
            analog.append(_analog(channel))
    return Capture(rate, length, tuple(digital), tuple(analog), start_s=float(start_s))
