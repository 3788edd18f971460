"""read_instrument"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.instruments.levels import channel_of, leaf_of
from firmhand.bench.instruments.overload import overloads
from firmhand.bench.instruments.scpi import ScpiInstrument, shown
from firmhand.bench.instruments.watches import as_text
from firmhand.config.grants import Limits
from firmhand.model.effects import Effect
from firmhand.model.events import Kind
from firmhand.model.groups import INSTRUMENTS
from firmhand.model.instrument import (
    UNANSWERED,
    Capabilities,
    InstrumentKind,
    Reading,
    Value,
    is_unanswered,
)
from firmhand.model.text import clipped, in_quotes
from firmhand.ops.arguments import Commas, InstrumentName, doc
from firmhand.ops.call import Call, devices_of_instrument
from firmhand.ops.instruments.names import matching, resolve, takes
from firmhand.ops.registry import Result, operation

MAX_QUANTITIES = 64
_READ_UNASKED = (InstrumentKind.PIN_MONITOR, InstrumentKind.SUPPLY)  # since that is quick


def _reading_lines(readings: list[Reading]) -> list[str]:
    channels: dict[str, list[str]] = {}
    for reading in readings:
        is_level = not reading.unit and reading.value in (0, 1)
        level = f" ({'high' if reading.value else 'low'})" if is_level else ""
        channels.setdefault(channel_of(reading.quantity), []).append(as_text(reading) + level)
    return [", ".join(texts) for texts in channels.values()]


@dataclass(frozen=True)
class Measured(Result):
    readings: list[Reading]
    settings: dict[str, Value]
    units: dict[str, str]  # of the settings

    @property
    def ok(self) -> bool:
        return all(reading.value is not None for reading in self.readings)

    def text(self) -> str:
        settings = [f"{n} is set to {shown(v, self.units[n])}" for n, v in self.settings.items()]
        return "\n".join([*_reading_lines(self.readings), *settings])


@dataclass(frozen=True)
class Described(Result):
    capabilities: Capabilities
    settings: dict[str, Value]
    limits: list[str]
    readings: list[Reading] = field(default_factory=list)

    def text(self) -> str:
        can = self.capabilities
        lines = [f"{can.kind}: {in_quotes(can.identity)}", *_reading_lines(self.readings)]
        lines += [f"{each}." for each in overloads(self.readings, self.settings)]
        if can.quantities and not self.readings:
            names = dict.fromkeys(map(leaf_of, can.quantities))
            where = " (each like ch1.NAME)" if "." in next(iter(can.quantities)) else ""
            lines.append(f"measures: {', '.join(names)}{where}")
        lines += self._setting_lines()
        if can.kind is InstrumentKind.SUPPLY or self.limits:
            lines.append(f"limits: {'; '.join(self.limits) or 'none in firmhand.toml'}")
        return "\n".join([*lines, *can.notes])

    def _setting_lines(self) -> list[str]:
        groups: dict[str, list[str]] = {}
        told = set()
        unknown = []
        for name, value in self.settings.items():
            if is_unanswered(value):
                unknown.append(f"{name} ({str(value).removeprefix(UNANSWERED).strip()})")
                continue
            setting, leaf = self.capabilities.settings[name], leaf_of(name)
            is_news = (leaf, setting) not in told and not setting.is_switch and takes(setting)
            told.add((leaf, setting))
            text = f"{name} = {shown(value, setting.unit)}"
            groups.setdefault(channel_of(name), []).append(
                f"{text} ({takes(setting)})" if is_news else text
            )
        lines = [f"settings: {', '.join(texts)}" for texts in groups.values()]
        return lines + ([f"{UNANSWERED} {clipped(', '.join(unknown), 700)}"] if unknown else [])


@operation(Effect.READ, groups=INSTRUMENTS)
def read_instrument(
    call: Call,
    name: InstrumentName = None,
    quantities: Annotated[
        list[str] | None, Field(max_length=MAX_QUANTITIES), Commas, doc("As ch1.current.")
    ] = None,
) -> Measured | Described:
    """Measure with a supply, meter, scope or pin monitor. With no `quantities`, show its abilities
    and settings."""
    instrument = call.at(name)
    with instrument.using(call.operation, call.deadline) as can:
        if not quantities:
            return _describe(call, instrument, can)
        measured, set_to = [], []
        for typed in quantities:
            if found := matching(instrument, typed, can.quantities):
                measured += found
            else:
                known = {**can.quantities, **can.settings}
                set_to += resolve(instrument, typed, known, "quantity")
        readings = instrument.read(list(dict.fromkeys(measured)), call.deadline) if measured else []
        instrument.journal.extend(
            [instrument.event(Kind.READING, as_text(r), r.time, r.lag_s) for r in readings]
        )
        settings = _settings(instrument, set_to)
        return Measured(readings, settings, {name: can.settings[name].unit for name in settings})


def _settings(
    instrument: Instrument, names: list[str], optional: Collection[str] = ()
) -> dict[str, Value]:
    if not isinstance(instrument, ScpiInstrument):
        return {}
    return instrument.read_settings(names, optional)


def _describe(call: Call, instrument: Instrument, can: Capabilities) -> Described:
    limits = call.policy.limits(devices_of_instrument(instrument))
    lowest = Limits(ceilings=frozenset(filter(None, map(limits.ceiling_for, limits.ceilings))))
    quick = list(can.quantities) if can.kind in _READ_UNASKED else []
    return Described(
        can,
        _settings(instrument, list(can.settings), optional=list(can.settings)),
        lowest.beyond(Limits()),
        instrument.read(quick, call.deadline) if quick else [],
    )
