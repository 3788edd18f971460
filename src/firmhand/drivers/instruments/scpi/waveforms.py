"""One fresh acquisition of an oscilloscope, from its memory, in volts and seconds."""

import math
import time
from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from firmhand.drivers.instruments.scpi.borrowing import Borrowed
from firmhand.drivers.instruments.scpi.dialect import Waveform
from firmhand.drivers.instruments.scpi.panel import NUMBER, Panel, fill, refused
from firmhand.drivers.instruments.scpi.request import POLL_S, Request
from firmhand.formats.captures.capture import Analog, Capture
from firmhand.model.errors import FirmhandError
from firmhand.model.instrument import Value
from firmhand.model.text import count, printable
from firmhand.model.units import show

MAX_POINTS = 50_000_000
_UNITS = {"volts": "V", "amperes": "A"}
_FAR = 1e15  # beyond every real time and level; 9.9E37 stands for no value
_USUAL_POINTS = 250_000
_BEFORE_TRIGGER = 0.1  # of the screen
_ARMING_S = 1.0  # a scope may go on saying that it is stopped for this long
_QUICK_POLL_S = 0.02


@dataclass(frozen=True)
class _Preamble:
    format: float
    type: float
    points: float
    count: float
    x_increment: float
    x_origin: float
    x_reference: float
    y_increment: float
    y_origin: float
    y_reference: float


def _commands(panel: Panel) -> Waveform:
    assert panel.dialect.waveform
    return panel.dialect.waveform


def _channels(panel: Panel, request: Request) -> list[str]:
    known = panel.model.channel_names
    for name in [*request.channels, *(request.trigger or ())[:1]]:
        if name not in known:
            seen = f"This oscilloscope has no channel `{printable(name[:40])}`."
            raise refused(seen, f"It has {', '.join(known)}.")
    asked = list(dict.fromkeys(request.channels))
    return asked or [name for name in known if panel.read(f"{name}.enabled")] or known[:1]


def _timebase(at_least_s: float) -> float:
    """Scopes step by 1, 2 and 5, and may round anything else down."""
    exponent = math.floor(math.log10(at_least_s))
    steps = (float(f"{step}e{exponent}") for step in (1, 2, 5, 10))
    return next(step for step in steps if step >= at_least_s * (1 - 1e-9))


def _depth(panel: Panel, request: Request, shown: set[str], screen_s: float) -> float:
    """The least memory that gives the rate, since all of it has to be downloaded."""
    known = panel.model.channel_names
    in_use = sum(name in shown or panel.read(f"{name}.enabled") is True for name in known)
    sharing = 1 << (in_use - 1).bit_length()  # three channels share as four do
    depths = sorted(depth / sharing for depth in _commands(panel).depths)
    points = request.rate_hz * screen_s if request.rate_hz else _USUAL_POINTS
    return next((depth for depth in depths if depth >= points * (1 - 1e-9)), depths[-1])


def _borrow(panel: Panel, request: Request, channels: list[str]) -> Borrowed:
    waveform = _commands(panel)
    wanted: dict[str, Value] = {name: values[0] for name, values in waveform.needs.items()}
    disturbed = []
    # A channel that triggers takes its share of the memory even while it is hidden.
    source = request.trigger[0] if request.trigger else str(panel.read("trigger_source"))
    shown = [*channels, *([source] if f"{source}.enabled" in panel.controls else [])]
    wanted |= {f"{name}.enabled": True for name in shown}
    timebase = panel.read_number("timebase")
    if request.duration_s:
        share = 1 - _BEFORE_TRIGGER if request.trigger else 1
        wanted["timebase"] = timebase = _timebase(request.duration_s / share / waveform.divisions)
    screen_s = timebase * waveform.divisions
    if request.duration_s and "delay" in panel.controls:
        wanted["delay"] = screen_s * (0.5 - _BEFORE_TRIGGER) if request.trigger else 0.0
        disturbed.append("delay")
    if waveform.depths:
        wanted["memory_depth"] = _depth(panel, request, set(shown), screen_s)
        disturbed.append("memory_depth")
    if request.trigger:
        if "trigger_type" in panel.controls:
            wanted["trigger_type"] = "edge"
        wanted["trigger_source"], wanted["trigger_slope"] = request.trigger
        wanted["trigger_mode"] = "normal"
    return Borrowed(panel, wanted, [*disturbed, "trigger_mode", "running"])


def record(panel: Panel, request: Request) -> Generator[bool, None, Capture]:
    """Yields whether the scope has been armed yet."""
    channels = _channels(panel, request)
    with _borrow(panel, request, channels) as borrowed:
        yield from _acquire_once(panel, request, borrowed)
        capture = yield from _read_memory(panel, request, channels)
    return replace(capture, notes=(*capture.notes, *borrowed.notes))


def _read_memory(
    panel: Panel, request: Request, channels: list[str]
) -> Generator[bool, None, Capture]:
    analog, notes, preambles = [], [], []
    for name in channels:
        preamble, codes = yield from _download(panel, name)
        preambles.append(preamble)
        unit = panel.read(f"{name}.unit") if f"{name}.unit" in panel.controls else "volts"
        analog.append(
            Analog(name, _UNITS.get(str(unit), ""), _volts(codes, preamble, _commands(panel)))
        )
        low, high = _commands(panel).clipped_at
        if clipped := int(np.count_nonzero((codes <= low) | (codes >= high))):
            notes.append(
                f"{name} is clipped in {count(clipped, 'sample')}, so its levels and rise times "
                f"are wrong: raise `{name}.scale`, or change `{name}.offset`."
            )
    first = preambles[0]
    if any((p.points, p.x_increment) != (first.points, first.x_increment) for p in preambles):
        raise panel.link.garbled(_commands(panel).preamble, "(another time base)", "the first's")
    rate_hz, ticks = float(f"{1 / first.x_increment:.9g}"), int(first.points)
    if request.rate_hz and rate_hz < request.rate_hz * 0.999:
        notes.append(
            f"The scope sampled at {show(rate_hz, 'Hz')}, not {show(request.rate_hz, 'Hz')}: "
            "ask for a shorter duration or fewer channels."
        )
    trigger = round(first.x_reference - first.x_origin / first.x_increment)
    if request.trigger and not 0 <= trigger < ticks:
        notes.append("The trigger lies outside this record: see the scope's `delay`.")
    return Capture(
        rate_hz,
        ticks,
        analog=tuple(analog),
        trigger=trigger if request.trigger and 0 <= trigger < ticks else None,
        start_s=first.x_origin - first.x_reference * first.x_increment,
        notes=tuple(notes),
    )


def _acquire_once(
    panel: Panel, request: Request, borrowed: Borrowed
) -> Generator[bool, None, None]:
    waveform = _commands(panel)
    screen_s = panel.read_number("timebase") * waveform.divisions
    panel.write("running", False)
    for _ in range(round(_ARMING_S / _QUICK_POLL_S)):
        if not panel.read("running"):
            break
        time.sleep(_QUICK_POLL_S)
    panel.is_raised(waveform.armed)  # it may be latched from an earlier acquisition
    panel.link.write(waveform.single)
    borrowed.check()
    started = time.monotonic()
    # The memory before the trigger must fill first, and the rest after it.
    ends = started + request.timeout_s + 2 * screen_s + _ARMING_S
    armed = has_run = False
    while True:
        if not armed and (armed := panel.is_raised(waveform.armed)) and not request.trigger:
            panel.link.write(waveform.force)
        waited_s = time.monotonic() - started
        if panel.read("running"):
            has_run = True
        elif armed or has_run or waited_s > _ARMING_S:
            break
        if time.monotonic() > ends:
            raise _no_trigger(panel, request)
        yield armed
        time.sleep(POLL_S if armed and waited_s > _ARMING_S else _QUICK_POLL_S)
    yield True


def _no_trigger(panel: Panel, request: Request) -> FirmhandError:
    if not request.trigger:
        seen = f"The scope did not finish an acquisition within {request.timeout_s:g} s."
        return FirmhandError("instrument_timeout", seen, "Raise `timeout_s`.")
    channel, slope = request.trigger
    level = show(panel.read_number("trigger_level"), "V")
    return FirmhandError(
        "no_trigger",
        f"{channel} had no {slope} edge through {level} within {request.timeout_s:g} s.",
        f"Capture without a trigger to see its levels, or set `trigger_source` to {channel} and "
        "`trigger_level` between them.",
    )


def _download(
    panel: Panel, name: str
) -> Generator[bool, None, tuple[_Preamble, NDArray[np.uint8]]]:
    waveform, link = _commands(panel), panel.link
    fields = {"n": name.removeprefix("ch")}
    for command in waveform.prepare:
        link.write(fill(command, fields))
    preamble = _read_preamble(panel, fill(waveform.preamble, fields))
    points, query = int(preamble.points), fill(waveform.data, fields)
    step = waveform.window_points if waveform.window else points
    data = bytearray()
    for start in range(0, points, step):
        end = min(start + step, points)
        for command in waveform.window or []:
            link.write(fill(command, {"first": str(start + 1), "last": str(end)}))
        block = link.ask(query)
        if not isinstance(block, bytes) or len(block) != end - start:
            seen = block if isinstance(block, str) else f"({count(len(block), 'byte')})"
            raise link.garbled(query, seen, f"a block of {count(end - start, 'sample')}")
        data += block
        yield True
    return preamble, np.frombuffer(data, np.uint8)


def _read_preamble(panel: Panel, query: str) -> _Preamble:
    answer = panel.link.ask_text(query)
    words = [word.strip() for word in answer.split(",")]
    if len(words) == 10 and all(NUMBER.fullmatch(word) for word in words):
        preamble = _Preamble(*map(float, words))
        if (
            1 < preamble.points <= MAX_POINTS
            and min(preamble.x_increment, preamble.y_increment) > 1 / _FAR
            and all(abs(float(word)) < _FAR for word in words)
        ):
            return preamble
    raise panel.link.garbled(query, answer, "the preamble of a recorded waveform")


def _volts(codes: NDArray[np.uint8], scale: _Preamble, waveform: Waveform) -> NDArray[np.float32]:
    levels = (np.arange(256) - scale.y_reference) * scale.y_increment
    levels += scale.y_origin * (1 if waveform.origin_in == "volts" else -scale.y_increment)
    return levels.astype(np.float32)[codes]
