"""set_instrument and send_scpi"""

import math
import re
import time
from dataclasses import dataclass
from typing import Annotated

from pydantic import BeforeValidator, Field

from firmhand.bench.instruments import levels
from firmhand.bench.instruments.scpi import ScpiInstrument, shown
from firmhand.bench.instruments.watches import as_text
from firmhand.config.paths import write_atomically
from firmhand.config.values import Line
from firmhand.model.effects import Effect
from firmhand.model.events import Kind
from firmhand.model.groups import INSTRUMENTS
from firmhand.model.instrument import Capabilities, InstrumentKind, Reading, Value
from firmhand.model.text import clipped, in_quotes, printable
from firmhand.ops.arguments import InstrumentName, bad_argument, doc
from firmhand.ops.call import Call
from firmhand.ops.instruments.names import as_assignments, parse_settings
from firmhand.ops.instruments.supplying import boards_fed, permit_change
from firmhand.ops.registry import Result, operation

MAX_SETTINGS = 64
_SHOWN_OF_AN_ANSWER = 1500
_SOURCES = (InstrumentKind.SUPPLY, InstrumentKind.SIGNAL_GENERATOR)
_SETTLE_S = 0.2  # for a supply's output, and the meter that follows it
_SECRET = re.compile(r"((?:pass|sec|code)[^\s;]*\s)[^;]*", re.IGNORECASE)


def _scpi(call: Call, name: str | None) -> ScpiInstrument:
    instrument = call.at(name, lambda each: isinstance(each, ScpiInstrument))
    if not isinstance(instrument, ScpiInstrument):
        raise bad_argument(
            f"{instrument.name} is no SCPI instrument, and has nothing to set.",
            "`read_instrument` tells what it can do.",
        )
    return instrument


def _error_lines(errors: list[str], earlier: list[str]) -> list[str]:
    now = "; ".join(map(in_quotes, errors)) or "empty"
    old = "; ".join(map(in_quotes, earlier))
    return [f"error queue: {now}" + (f" (from before this call: {old})" if old else "")]


@dataclass(frozen=True)
class Change:
    name: str
    asked: Value
    now: Value  # as read back
    unit: str

    @property
    def took(self) -> bool:
        if isinstance(self.asked, float) and isinstance(self.now, float):
            step = 0.005 if self.unit in ("V", "A") else 0.0  # half a coarse step
            return math.isclose(self.now, self.asked, rel_tol=0.001, abs_tol=step)
        return self.now == self.asked

    def __str__(self) -> str:
        asked = "" if self.took else f", not the {shown(self.asked, self.unit)} asked for"
        return f"{self.name} = {shown(self.now, self.unit)}{asked}"


@dataclass(frozen=True)
class Adjusted(Result):
    changes: list[Change]
    failed: bool
    not_sent: list[str]
    errors: list[str]
    earlier_errors: list[str]
    readings: list[Reading]

    @property
    def ok(self) -> bool:
        return not self.failed

    def text(self) -> str:
        headline = (
            f"{self.changes[-1].name} did not take. Read back"
            if self.failed
            else "Set, and read back"
        )
        lines = [f"{headline}: {'; '.join(map(str, self.changes))}"]
        if self.not_sent:
            lines.append(f"not sent: {', '.join(self.not_sent)}")
        if self.readings:
            lines.append(f"measured: {', '.join(map(as_text, self.readings))}")
        return "\n".join([*lines, *_error_lines(self.errors, self.earlier_errors)])


@operation(Effect.WRITE, chooses_device=True, groups=INSTRUMENTS, idempotent=True)
def set_instrument(
    call: Call,
    name: InstrumentName = None,
    settings: Annotated[
        list[str] | None,
        Field(max_length=MAX_SETTINGS),
        BeforeValidator(as_assignments),
        doc("As ch1.voltage=3.3 or ch1.output=on, in SI units."),
    ] = None,
) -> Adjusted:
    """Change an instrument's settings, within the project's limits, and read them back."""
    instrument = _scpi(call, name)
    with instrument.using(call.operation, call.deadline) as can:
        wanted = parse_settings(instrument, can, settings or [])
        present = instrument.settings_before(wanted)
        order = levels.in_safe_order(present, wanted)
        texts = [f"{each} = {shown(wanted[each], can.settings[each].unit)}" for each in order]
        named = dict.fromkeys(map(levels.channel_of, order))
        channels = can.channels if "" in named else list(named)
        outlook = levels.outlook(can.kind, present, wanted)
        permit_change(call, instrument, channels, f"set {', '.join(texts)}", outlook)

        earlier, changes, errors, failed = instrument.errors(), list[Change](), list[str](), False
        while order and not failed:
            setting = order.pop(0)
            done = f"It had set {'; '.join(map(str, changes))}. " if changes else ""
            call.changed = f"{done}Whether {setting} was changed is unknown; it was not repeated."
            now = instrument.write_setting(setting, wanted[setting])
            changes.append(
                change := Change(setting, wanted[setting], now, can.settings[setting].unit)
            )
            call.changed = f"It had set {'; '.join(map(str, changes))}."
            _tell_boards(call, instrument, change, present)
            errors = instrument.errors()
            # A meter or a scope rounds to its next range, which is no failure.
            is_rounded = can.kind not in _SOURCES and isinstance(now, float)
            failed = bool(errors) or not (change.took or is_rounded)
        readings = _outputs(call, instrument, can, list(named))
        return Adjusted(changes, failed, order, errors, earlier, readings)


def _tell_boards(
    call: Call, supply: ScpiInstrument, change: Change, before: dict[str, Value]
) -> None:
    if change.name.endswith(".output") and change.now != before.get(change.name):
        for board in boards_fed(call, supply, [levels.channel_of(change.name)]):
            board.note_power(change.now is True)


def _outputs(
    call: Call, instrument: ScpiInstrument, can: Capabilities, channels: list[str]
) -> list[Reading]:
    """What a supply now delivers, which its current limit or a protection may hold down."""
    names = [f"{channel}.{leaf}" for channel in channels for leaf in ("voltage", "current")]
    names = [name for name in names if name in can.quantities]
    if can.kind is not InstrumentKind.SUPPLY or not names:
        return []
    call.deadline.sleep(_SETTLE_S)
    return instrument.read(names, call.deadline)


@dataclass(frozen=True)
class ScpiAnswer(Result):
    answer: str | None
    path: str | None  # of an answer that is binary, or too long to show
    errors: list[str]
    earlier_errors: list[str]

    @property
    def ok(self) -> bool:
        return not self.errors

    def text(self) -> str:
        lines = ["Sent." if self.answer is None else f"| {self.answer}"]
        if self.path:
            lines.append(f"The whole answer is in {self.path}")
        return "\n".join([*lines, *_error_lines(self.errors, self.earlier_errors)])


@operation(Effect.UNCHECKED, chooses_device=True, groups=INSTRUMENTS, open_world=True)
def send_scpi(
    call: Call,
    name: InstrumentName = None,
    command: Annotated[Line | None, doc("One line, as *IDN?")] = None,
) -> ScpiAnswer:
    """Send raw SCPI, bypassing the limits. Prefer `set_instrument`."""
    instrument = _scpi(call, name)
    if command is None:
        raise bad_argument("The argument `command` is required.")
    with instrument.using(call.operation, call.deadline) as can:
        told = _SECRET.sub(r"\1...", command)
        action = f"send `{told}`, which no limit checks"
        permit_change(call, instrument, can.channels, action, levels.Outlook(), Effect.UNCHECKED)
        earlier = instrument.errors()
        instrument.note(Kind.SENT, f"sent {told}")
        call.changed = "The command was sent, and will not be repeated."
        answer = instrument.send(command)
        errors = instrument.errors()
    if (isinstance(answer, str) and len(answer) <= _SHOWN_OF_AN_ANSWER) or answer is None:
        return ScpiAnswer(answer and printable(answer), None, errors, earlier)
    (folder := call.bench.runtime / "exports").mkdir(exist_ok=True)
    path = folder / f"scpi-{time.time_ns()}.{'txt' if isinstance(answer, str) else 'bin'}"
    write_atomically(path, answer.encode() if isinstance(answer, str) else answer)
    start = printable(clipped(answer, _SHOWN_OF_AN_ANSWER)) if isinstance(answer, str) else None
    return ScpiAnswer(start or f"({len(answer):,} bytes)", call.shown(path), errors, earlier)
