"""The answer about a capture, whether it was just recorded or read from a file."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from firmhand.bench.instruments.capture_store import new_path
from firmhand.model.extras import require_extra
from firmhand.model.text import printable
from firmhand.ops.arguments import doc
from firmhand.ops.call import Call
from firmhand.ops.registry import Result
from firmhand.signals.lines import all_lines, by_interest, lines_within, size, within
from firmhand.signals.measured import Measured

if TYPE_CHECKING:
    from firmhand.formats.captures.capture import Capture
    from firmhand.signals.buses.decoded import Decoded

MAX_TEXT_BYTES = 1850  # of 2,000; the rest is for the line on the instrument's state
_ROWS_IN_JSON = 1000
_LEAST_CHANNEL_BYTES = 600  # beside a long decode

Decode = Annotated[
    Annotated[str, Field(max_length=500)] | None,
    doc("A sigrok decoder, as uart:rx=D0:baudrate=9600, i2c or spi:cpha=1."),
]
Plot = Annotated[bool, doc("Add a PNG.")]


@dataclass(frozen=True)
class CaptureAnswer(Result):
    path: str
    rate_hz: float | None
    samples: int | None  # None for a list of changes
    duration_s: float | None
    shortest_visible_s: float | None
    trigger_s: float | None
    channels: list[Measured]
    decoded: dict[str, Any] | None
    notes: list[str]
    plot: str | None
    full_text: str | None  # the file that has what the summary leaves out
    summary: str

    @property
    def picture(self) -> str | None:
        return self.plot

    def text(self) -> str:
        return self.summary


def check_plot() -> None:
    """To be called before a recording, so that none is made in vain."""
    require_extra("plots", "matplotlib", "A plot")


def answer(
    call: Call,
    capture: "Capture",
    path: Path,
    decode: "str | Decoded | None" = None,
    plot: bool = False,
    *,
    lead: str = "",
) -> CaptureAnswer:
    """`decode` may have been done already. `lead` comes first, and counts towards the limit."""
    from firmhand.signals.summary import coverage, measure
    from firmhand.signals.timebase import Timebase

    if plot:
        check_plot()
    stem = re.sub(r"\W+", "_", re.sub(r"-[-\d]{22}$", "", path.stem))[:24]
    base = new_path(call.bench.project, stem or "capture")
    decoded = (
        decoded_from(call, capture, decode, base.parent) if isinstance(decode, str) else decode
    )
    measured = measure(capture)
    call.deadline.check()
    notes = [printable(note) for note in capture.notes]
    picture = base.with_suffix(".png") if plot else None
    if picture:
        notes += _draw(capture, picture, path.name, measured, decoded)
    first = [within(lead, 500)] if lead else []
    source = within(printable(call.shown(path)), 200)
    last = [f"{source}: {coverage(capture)}" if capture.ticks else f"Saved in {source}."]
    last += [within(" ".join(notes), 350)] if notes else []
    last += [f"Plot: {call.shown(picture)}"] if picture else []
    told = [each for each in measured if not _is_explained(each, decoded)]
    whole = [*first, *(decoded.all_lines if decoded else ()), *all_lines(told), *last]
    lines, rest = whole, None
    if size(whole) > MAX_TEXT_BYTES:
        rest = base.with_suffix(".txt")
        rest.write_text("\n".join(whole) + "\n", "utf-8")
        last.append(f"All of it: {call.shown(rest)}")
        lines = [*first, *_shortened(told, decoded, MAX_TEXT_BYTES - size(first + last)), *last]
    time, trigger = Timebase.of(capture), capture.trigger
    return CaptureAnswer(
        call.shown(path),
        capture.rate_hz if capture.is_sampled else None,
        capture.ticks if capture.is_sampled else None,
        time.seconds(capture.ticks),
        time.seconds(capture.step),
        time.position(trigger) if trigger is not None and capture.rate_hz else None,
        measured,
        _as_json(decoded) if decoded else None,
        notes,
        str(picture) if picture else None,
        call.shown(rest) if rest else None,
        "\n".join(lines),
    )


def decoded_from(call: Call, capture: "Capture", spec: str, folder: Path) -> "Decoded":
    """Analog channels can be named too."""
    from firmhand.bench.instruments.decoding import decode
    from firmhand.signals.levels import to_digital
    from firmhand.signals.pulses import rest_after_last_edge

    digital = (*capture.digital, *map(to_digital, capture.analog))
    rest = rest_after_last_edge(capture)
    lines = replace(capture, ticks=capture.ticks + rest, digital=digital, analog=())
    decoded = decode(lines, spec, folder, call.deadline)
    if rest:
        decoded.notes.append("The file ends at an edge; the last levels were taken to hold.")
    return decoded


def _is_explained(channel: Measured, decoded: "Decoded | None") -> bool:
    """Of a line whose data were read, "not periodic" is no news."""
    is_data = channel.kind == "not periodic" and not (
        channel.glitch_count or channel.may_be_aliased
    )
    is_read = decoded is not None and bool(decoded.rows) and channel.name in decoded.channels
    return is_data and is_read and channel.unit is None


def _as_json(decoded: "Decoded") -> dict[str, Any]:
    plain = {name: value for name, value in vars(decoded).items() if name != "labels"}
    return plain | {"rows": decoded.rows[:_ROWS_IN_JSON], "row_count": len(decoded.rows)}


def _shortened(measured: list[Measured], decoded: "Decoded | None", room: int) -> list[str]:
    if not decoded:
        return lines_within(measured, room)
    for_channels = min(size(all_lines(measured, 0)), _LEAST_CHANNEL_BYTES, room // 2)
    traffic = decoded.lines(room - for_channels)
    return traffic + lines_within(measured, room - size(traffic))


def _draw(
    capture: "Capture", path: Path, title: str, measured: list[Measured], decoded: "Decoded | None"
) -> list[str]:
    """Gives a note if channels are left out."""
    from firmhand.signals.narrowing import only_channels
    from firmhand.signals.plots import MAX_ROWS, plot

    used = decoded.channels if decoded else ()
    ranked = sorted((each.name for each in by_interest(measured)), key=lambda n: n not in used)
    drawn = only_channels(capture, ranked[:MAX_ROWS])
    plot(drawn, path, title, measured, list(decoded.labels) if decoded else ())
    if len(ranked) <= MAX_ROWS:
        return []
    return [f"The plot has {MAX_ROWS} of the {len(ranked):,} channels."]
