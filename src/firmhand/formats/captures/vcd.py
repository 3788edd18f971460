"""Value change dumps, from simulators and logic analysers."""

import re
from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile

import numpy as np
from numpy.typing import NDArray

from firmhand.formats.captures import limits
from firmhand.formats.captures.capture import Analog, Capture, Digital
from firmhand.formats.captures.changes import from_levels, sampling_step
from firmhand.formats.captures.limits import Malformed, check_size
from firmhand.model.text import clipped
from firmhand.model.units import parse_quantity

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9, "ps": 1e12, "fs": 1e15}
_REALS = ("real", "realtime", "shortreal")
_NOT_SIGNALS = ("event", "parameter", "real_parameter", "string")
MAX_REAL_SAMPLES = 20_000_000
_KEPT_WORDS, _KEPT_LETTERS = 100, 500  # of a section, and of a name, which each bit copies
# VHDL's weak and undefined levels too. A line that nothing drives is read as pulled up.
_HIGH, _LOW, _FLOATING = b"1hHzZ", b"0lL", b"zZ"
_SAMPLED = re.compile(r"Acquisition with .{0,80}? at (\d{1,12}(?:\.\d{1,12})? [kMG]?Hz)")
_LEVELS = frozenset("01hHlLzZxXuUwW-")


@dataclass
class _Changes:
    times: "array[int]" = field(default_factory=lambda: array("q"))
    values: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Variable:
    scope: str
    name: str
    is_real: bool
    bits: tuple[str, ...]  # what follows the name for each, from the left
    changes: _Changes


def read_vcd(lines: Iterable[str]) -> Capture:
    words = (word for line in lines for word in line.split())
    try:
        header, variables, by_code = _read_header(_counted(words))
        start, end = _read_changes(words, by_code)
        # A few letters can set every bit of a wide vector, under each of its names.
        levels = sum(len(each.bits) * len(each.changes.times) for each in variables)
        check_size(levels, limits.MAX_EDGES, "values of single bits")
        capture = _capture(variables, start, end, _rate(header.get("$timescale")))
    except (ValueError, IndexError, StopIteration, OverflowError) as error:
        raise Malformed(
            f"is a damaged or unfinished VCD ({str(error) or 'it ends early'})"
        ) from None
    if not capture.rate_hz or not capture.digital:
        return capture
    if sampled := _SAMPLED.search(header.get("$comment", "")):
        return _as_sampled(capture, parse_quantity(sampled[1], "Hz") / capture.rate_hz)
    if re.search("saleae|logic", header.get("$version", "saleae"), re.IGNORECASE):
        return replace(capture, step=sampling_step(capture.digital, capture.rate_hz))
    return capture  # a simulator's times are exact


def _counted(words: Iterator[str]) -> Iterator[str]:
    for number, word in enumerate(words, 1):
        check_size(number, limits.MAX_VCD_HEADER_WORDS, "words before its first value")
        yield word


def _section(words: Iterator[str]) -> list[str]:
    section = takewhile("$end".__ne__, words)
    kept = [word[:_KEPT_LETTERS] for word in islice(section, _KEPT_WORDS)]
    deque(section, maxlen=0)
    return kept


def _read_header(
    words: Iterator[str],
) -> tuple[dict[str, str], list[_Variable], dict[str, _Changes]]:
    header: dict[str, str] = {}
    by_code: dict[str, _Changes] = {}
    variables: dict[tuple[str, str], _Variable] = {}  # a net shows again in each module it enters
    scopes: list[str] = []  # each with those around it
    channels = 0
    while (keyword := next(words)) != "$enddefinitions":
        body = _section(words) if keyword.startswith("$") else []
        if keyword == "$scope":
            scopes.append(".".join([*scopes[-1:], *body[-1:]])[-_KEPT_LETTERS:])
        elif keyword == "$upscope":
            del scopes[-1:]
        elif keyword == "$var":
            kind, width, code, *reference = body
            changes = by_code.setdefault(code, _Changes())
            if kind not in _NOT_SIGNALS and (code, " ".join(reference)) not in variables:
                size = 1 if kind in _REALS else int(width)
                check_size(channels := channels + max(size, 1), limits.MAX_CHANNELS, "channels")
                name, bits = _bits(" ".join(reference)[:_KEPT_LETTERS], size)
                variable = _Variable("".join(scopes[-1:]), name, kind in _REALS, bits, changes)
                variables[code, " ".join(reference)] = variable
        else:
            header[keyword] = " ".join(body)
    return header, list(variables.values()), by_code


def _bits(reference: str, width: int) -> tuple[str, tuple[str, ...]]:
    ranged = re.fullmatch(r"(.*?) ?\[(-?\d+):(-?\d+)\]", reference)
    name, left, right = ranged.groups() if ranged else (reference, width - 1, 0)
    way = 1 if int(left) < int(right) else -1
    bits = tuple(f"[{int(left) + way * place}]" for place in range(width))
    return name.replace(" [", "["), bits if width > 1 else ("",)


def _read_changes(words: Iterator[str], by_code: dict[str, _Changes]) -> tuple[int, int]:
    """Gives the first time and the last."""
    start, now = None, 0
    for word in words:
        kind = word[0]
        if kind == "#":
            if (time := int(word[1:])) < now:
                raise ValueError(f"its time goes back to {word}")
            start, now = time if start is None else start, time
        elif kind == "$":
            if word == "$comment":
                _section(words)
        else:
            if kind in "bBrRsS":
                value, code = word[1:], next(words)
            else:
                value, code = kind, word[1:] or next(words)
            if (changes := by_code.get(code)) is None or (value is kind and kind not in _LEVELS):
                raise ValueError(f"`{clipped(word, 20)}` after #{now} sets no declared signal")
            changes.times.append(now)
            changes.values.append(value)
    check_size(now, limits.MAX_TICKS, "steps of time")
    return start or 0, now


def _rate(timescale: str | None) -> float | None:
    if timescale is None:
        return None
    found = re.fullmatch(r"([\d.]{1,20}) ?([munpf]?s)", timescale.lower())
    if not found or not float(found[1]):
        raise ValueError(f"`{clipped(timescale, 20)}` is no timescale")
    return _PER_SECOND[found[2]] / float(found[1])


def _capture(variables: list[_Variable], start: int, end: int, rate: float | None) -> Capture:
    uses = Counter(each.name for each in variables)
    digital: list[Digital] = []
    reals = []
    doubtful: dict[str, list[str]] = {"x": [], "z": [], "never": []}
    last_change = 0
    for variable in variables:
        name = variable.name if uses[variable.name] == 1 else f"{variable.scope}.{variable.name}"
        ticks = np.maximum(np.array(variable.changes.times, np.int64) - start, 0)
        last_change = max(last_change, int(ticks.max(initial=0)))
        if not len(ticks):
            doubtful["never"].append(name)
        elif variable.is_real:
            reals.append((name, ticks, np.array(variable.changes.values, np.float32)))
        else:
            digital += _channels(name, variable, ticks, doubtful)
    notes = [
        f"{what}: {clipped(', '.join(dict.fromkeys(doubtful[key])), 60)}."
        for key, what in (
            ("x", "Unknown (x) at times, read as no change"),
            ("z", "Floating (z) at times, read as high"),
            ("never", "Never driven, and left out"),
        )
        if doubtful[key]
    ]
    capture = Capture(
        rate,
        max(end - start, last_change + 1),
        tuple(digital),
        is_sampled=False,
        start_s=start / (rate or 1),
        notes=tuple(notes),
    )
    return _with_reals(capture, reals) if reals else capture


def _channels(
    name: str, variable: _Variable, ticks: NDArray[np.int64], doubtful: dict[str, list[str]]
) -> Iterator[Digital]:
    width = len(variable.bits)
    values = variable.changes.values
    if width > 1 or max(map(len, values)) > 1:
        values = [each[-width:].rjust(width, each[0].replace("1", "0")) for each in values]
    table = np.frombuffer("".join(values).encode("ascii"), np.uint8).reshape(len(ticks), width)
    for bit, levels in zip(variable.bits, table.T, strict=True):
        high, low, floating = (np.isin(levels, list(kind)) for kind in (_HIGH, _LOW, _FLOATING))
        known = high | low
        if not (known & ~floating).any():
            doubtful["never"].append(name + bit)
            continue
        if not known[ticks > 0].all() or ticks[known][0] > 0:
            doubtful["x"].append(name)
        if floating.any():
            doubtful["z"].append(name)
        yield from_levels(name + bit, ticks[known], high[known])


def _with_reals(
    capture: Capture, reals: list[tuple[str, NDArray[np.int64], NDArray[np.float32]]]
) -> Capture:
    """An analog channel has a sample for each tick, so ticks are made as long as they can be."""
    times = [each.edges for each in capture.digital] + [ticks for _, ticks, _ in reals]
    step = int(np.gcd.reduce(np.concatenate(times))) or capture.ticks
    length = -(-capture.ticks // step)
    if length * len(reals) > MAX_REAL_SAMPLES:
        names = clipped(", ".join(name for name, _, _ in reals), 60)
        note = f"Real values at too fine a time step, and left out: {names}."
        return replace(capture, notes=(*capture.notes, note))
    analog = []
    for name, ticks, values in reals:
        held = np.diff(ticks // step, prepend=0, append=length)
        analog.append(Analog(name, "", np.repeat(np.append(np.float32("nan"), values), held)))
    return replace(
        capture,
        rate_hz=capture.rate_hz and capture.rate_hz / step,
        ticks=length,
        digital=tuple(replace(each, edges=each.edges // step) for each in capture.digital),
        analog=tuple(analog),
    )


def _as_sampled(capture: Capture, samples_per_tick: float) -> Capture:
    """sigrok notes the rate at which it sampled."""
    if capture.analog or not capture.rate_hz or not 0 < samples_per_tick <= 1:
        return capture
    digital = tuple(
        replace(each, edges=np.rint(each.edges * samples_per_tick).astype(np.int64))
        for each in capture.digital
    )
    if not all(np.diff(each.edges, prepend=0).all() for each in digital):
        return capture  # its times are finer than that rate, whose samples would lose pulses
    last = max(int(each.edges.max(initial=0)) for each in digital)
    return replace(
        capture,
        rate_hz=float(f"{capture.rate_hz * samples_per_tick:.12g}"),
        ticks=max(round(capture.ticks * samples_per_tick), last + 1),
        digital=digital,
        is_sampled=True,
    )
