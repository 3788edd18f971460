"""What the arguments of `capture` mean."""

import contextlib
import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import Field, WithJsonSchema

from firmhand.bench.instruments.recording import Condition
from firmhand.config.values import in_unit
from firmhand.model.text import clipped, printable
from firmhand.model.units import parse_quantity
from firmhand.ops.arguments import MAX_WAIT_S, bad_argument

_CONDITIONS: dict[Condition, tuple[str, ...]] = {
    "rising": ("r", "rise"),
    "falling": ("f", "fall"),
    "edge": ("e", "either", "both", "any"),
    "high": ("1",),
    "low": ("0",),
}
_ERRORS = ("error", "errors", "decode error", "decode_error", "decode-error")
_SAMPLES_PER_BIT = 16
_SAMPLES_PER_PULSE = 5
_BITS_PER_S = {"uart": 115_200, "can": 1_000_000}  # what sigrok assumes
_RATES_HZ = {"i2c": 4e6, "spi": 12e6, "i2s": 12e6, "swd": 12e6, "jtag": 12e6}
_OPTION = re.compile(r"(?<=:)\s*(\w+)\s*=\s*([^:,]*?)\s*(?=[:,]|$)")


_NUMBER_OR_TEXT = WithJsonSchema({"type": ["string", "number"]})
Rate = Annotated[float, Field(ge=1, le=1e12, strict=True), in_unit("Hz"), _NUMBER_OR_TEXT]
Duration = Annotated[float, Field(gt=0, le=MAX_WAIT_S, strict=True), in_unit("s"), _NUMBER_OR_TEXT]


def parse_trigger(text: str) -> tuple[tuple[str, Condition], ...]:
    conditions = []
    for part in filter(str.strip, text.split(",")):
        channel, _, word = (each.strip() for each in part.replace(":", "=").partition("="))
        meant = [name for name, others in _CONDITIONS.items() if word.lower() in (name, *others)]
        if not channel or not meant:
            raise bad_argument(
                f'"{printable(clipped(part.strip(), 60))}" is not a trigger.',
                f'Write "TX=falling" or "CS=low,CLK=rising", with any of {", ".join(_CONDITIONS)}.',
            )
        conditions.append((channel, meant[0]))
    return tuple(conditions)


def parse_until(text: str, decode: str | None) -> float | None:
    """The width that a pulse must be shorter than, or None for a decode error."""
    if text.strip().lower() in _ERRORS:
        if not decode:
            raise bad_argument('`until`="error" needs a `decode` to find errors with.')
        return None
    try:
        if (width_s := parse_quantity(text.strip().removeprefix("<"), "s")) > 0:
            return width_s
    except ValueError:
        pass
    raise bad_argument(
        f'`until` cannot be "{printable(text)}".',
        'Give "error", or the time that a pulse must be shorter than, such as "2us".',
    )


def wanted_rate_hz(decode: str | None, pulse_s: float | None) -> float | None:
    protocol = re.split("[:,]", decode or "")[0].strip().lower()
    bits_per_s: float = _BITS_PER_S.get(protocol, 0)
    for key, value in _OPTION.findall(decode or ""):
        if key.lower() in ("baud", "baudrate", "bitrate", "nominal_bitrate"):
            with contextlib.suppress(ValueError):  # the check of the whole spec says why
                bits_per_s = parse_quantity(value, "Hz")
    for_pulses = _SAMPLES_PER_PULSE / pulse_s if pulse_s else 0
    return max(_RATES_HZ.get(protocol, 0), _SAMPLES_PER_BIT * bits_per_s, for_pulses) or None


def with_signal_names(decode: str, wiring: Mapping[str, str]) -> str:
    """`rx=D0` becomes `rx=TX`, as the recording will have it. A bare number may be anything."""
    names = {wire.lower(): name for name, wire in wiring.items() if not wire.isdecimal()}
    names |= {name.lower(): name for name in wiring}
    return _OPTION.sub(lambda each: f"{each[1]}={names.get(each[2].lower(), each[2])}", decode)
