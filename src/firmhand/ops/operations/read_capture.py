"""read_capture"""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from firmhand.bench.instruments.capture_store import note_use
from firmhand.model.effects import Effect
from firmhand.model.groups import INSTRUMENTS
from firmhand.model.units import parse_quantity
from firmhand.ops.arguments import Commas, PathText, bad_argument, doc
from firmhand.ops.call import Call
from firmhand.ops.instruments.capture_answer import CaptureAnswer, Decode, Plot, answer
from firmhand.ops.registry import operation

if TYPE_CHECKING:
    from firmhand.formats.captures.capture import Capture

_WINDOW_HELP = 'Give FROM..TO, such as "1.5ms..2ms"; either end can be left out.'


@operation(Effect.READ, works_without_project=True, groups=INSTRUMENTS)
def read_capture(
    call: Call,
    path: Annotated[PathText, doc(".sr, VCD, or Saleae or scope CSV.")],
    *,
    decode: Decode = None,
    plot: Plot = False,
    channels: Annotated[list[str] | None, Commas, doc("Default: all.")] = None,
    window: Annotated[str | None, Field(max_length=100), doc("As 1.5ms..2ms.")] = None,
) -> CaptureAnswer:
    """Measure or decode a saved capture."""
    from firmhand.formats.captures.files import read_capture_file
    from firmhand.signals.narrowing import only_between, only_channels

    file = call.path(path)
    capture = read_capture_file(file)
    note_use(file)
    if channels:
        capture = only_channels(capture, channels)
    if window:
        capture = only_between(capture, *_ends(window, capture))
    return answer(call, capture, file, decode or None, plot)


def _ends(window: str, capture: "Capture") -> tuple[float | None, float | None]:
    start, dots, end = (part.strip() for part in window.partition(".."))
    if not dots:
        raise bad_argument("`window` has no `..` in it.", _WINDOW_HELP)
    unit = "s" if capture.rate_hz else ""
    # In "1..2ms", the unit is meant for both.
    start += end.lstrip("+-.0123456789e ") if start[-1:].isdigit() else ""
    try:
        first, last = (parse_quantity(each, unit) if each else None for each in (start, end))
    except ValueError as error:
        in_samples = "With no sample rate in the file, give sample numbers, such as 100..200."
        raise bad_argument(f"In `window`, {error}.", _WINDOW_HELP if unit else in_samples) from None
    return first, last
