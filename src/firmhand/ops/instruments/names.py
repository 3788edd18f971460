"""Find an instrument's quantities and settings by the names that callers type."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.instruments.scpi import ScpiInstrument, shown
from firmhand.model.instrument import Capabilities, Setting, Value
from firmhand.model.text import printable, suggestion
from firmhand.model.units import parse_quantity
from firmhand.ops.arguments import bad_argument

_SWITCHED = {"on": True, "true": True, "1": True, "off": False, "false": False, "0": False}


def as_assignments(given: Any) -> Any:
    """Clients send an object, a list of `name=value`, or either of them as one text."""
    items = given if isinstance(given, list | tuple) else [given]
    assignments: list[Any] = []
    for item in items:
        if isinstance(item, str) and item.lstrip().startswith("{"):
            item = json.loads(item)
        if isinstance(item, Mapping):
            assignments += [f"{name}={value}" for name, value in item.items()]
        else:
            assignments += item.split(",") if isinstance(item, str) else [item]
    return assignments


def matching(instrument: Instrument, typed: str, known: Iterable[str]) -> list[str]:
    """`ch1.voltage` is itself, `voltage` is that of every channel, and `ch1` all that it has."""
    names, text = list(known), typed.strip()
    if text in names:
        return [text]
    if isinstance(instrument, ScpiInstrument):
        channel, dot, leaf = text.partition(".")
        text = f"{instrument.input_of(channel)}{dot}{leaf}"
    text = text.lower()
    return [name for name in names if name.lower() == text] or [
        name for name in names if text in name.lower().split(".")
    ]


def resolve(instrument: Instrument, typed: str, known: Iterable[str], noun: str) -> list[str]:
    names = list(known)
    if found := matching(instrument, typed, names):
        return found
    notes = " ".join(instrument.capabilities.notes) if instrument.capabilities else ""
    raise bad_argument(
        f"{instrument.name} has no {noun} called `{printable(typed[:60])}`.",
        f"{suggestion(typed, names)} It has: {', '.join(names)}.".strip() if names else notes,
    )


def parse_settings(
    instrument: Instrument, capabilities: Capabilities, assignments: list[str]
) -> dict[str, Value]:
    pairs = [tuple(map(str.strip, each.partition("="))) for each in assignments]
    if broken := [name for name, equals, value in pairs if not (name and equals and value)]:
        raise bad_argument(f"`{printable(broken[0][:60])}` is not like ch1.voltage=3.3.")
    channel = next((f"{value}." for name, _, value in pairs if name.lower() == "channel"), "")
    changes: dict[str, Value] = {}
    for typed, _, text in pairs:
        if typed.lower() == "channel":
            continue
        is_whole = "." in typed or typed.lower() in capabilities.settings
        named = typed if is_whole else channel + typed
        name, *others = resolve(instrument, named, capabilities.settings, "setting")
        if others:
            raise bad_argument(
                f"`{printable(typed)}` could be any of {', '.join([name, *others])}.", "Name one."
            )
        if name in changes:
            raise bad_argument(f"`{name}` is given twice.")
        changes[name] = _value(name, capabilities.settings[name], text)
    if not changes:
        raise bad_argument("Give at least one setting.", "`read_instrument` lists them.")
    return changes


def _value(name: str, setting: Setting, text: str) -> Value:
    if setting.is_switch and text.lower() in _SWITCHED:
        return _SWITCHED[text.lower()]
    if choice := next((each for each in setting.choices if each.lower() == text.lower()), None):
        return choice
    if setting.is_switch or (setting.choices and not setting.unit):
        raise bad_argument(f"`{name}` takes {takes(setting)}, not `{printable(text[:40])}`.")
    try:
        number = parse_quantity(text, setting.unit)
    except ValueError as error:
        raise bad_argument(f"For `{name}`, {error}.") from None
    low = -math.inf if setting.minimum is None else setting.minimum
    high = math.inf if setting.maximum is None else setting.maximum
    if not low <= number <= high:
        raise bad_argument(f"`{name}` takes {takes(setting)}, not {shown(number, setting.unit)}.")
    return number


def takes(setting: Setting) -> str:
    if setting.is_switch:
        return "on|off"
    low, high = (
        None if end is None else shown(end, setting.unit)
        for end in (setting.minimum, setting.maximum)
    )
    span = (
        f"{low} to {high}" if low and high else f"up to {high}" if high else low and f"from {low}"
    )
    numbers = span or (setting.unit if setting.choices else "")
    return "|".join(filter(None, [numbers, *setting.choices]))
