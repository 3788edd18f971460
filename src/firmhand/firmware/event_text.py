"""An Event Recorder event as a line, in the words of an SCVD file where it has some."""

import ipaddress
import re
import struct
from dataclasses import dataclass, replace

from firmhand.firmware import event_recorder
from firmhand.firmware.event_recorder import Recorded
from firmhand.firmware.program import Program
from firmhand.firmware.values import Scope
from firmhand.firmware.values.errors import bad_expression
from firmhand.formats.scvd import EventType, Member, Scvd, Wording
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import is_device
from firmhand.model.target import Memory
from firmhand.model.text import clipped, printable

_SPECIFIER = re.compile(r"%%|%(\w)\[((?:[^\[\]]|\[[^\[\]]*\])*)\]")
_VALUE = re.compile(r"\bval([1-6])(?:\.(\w+))?\b")
_ENUMERATOR = re.compile(r"\b([A-Za-z_]\w*):(\w+):(\w+)")
_SCALARS = {
    "uint8_t": "B",
    "uint16_t": "H",
    "uint32_t": "I",
    "uint64_t": "Q",
    "int8_t": "b",
    "int16_t": "h",
    "int32_t": "i",
    "int64_t": "q",
    "float": "f",
    "double": "d",
}
_WORD_BYTES = 4
_STRING_BYTES, _STRING_STEP = 128, 16
_LONGEST_LINE = 4096
_OWN_EVENTS = {
    id_: EventType(name, (Wording("", name, value),), ("", ""))
    for id_, name, value in (
        (event_recorder.INITIALISED, "EventRecorderInitialize", "start=%u[val1] timer=%u[val2] Hz"),
        (event_recorder.STARTED, "EventRecorderStart", ""),
        (event_recorder.STOPPED, "EventRecorderStop", ""),
        (event_recorder.CLOCK_CHANGED, "EventRecorderClock", "timer=%u[val1] Hz"),
    )
}


@dataclass(frozen=True)
class _Field:
    type: str
    data: bytes  # from its start to the end of the event, or of its array

    @property
    def number(self) -> int | float:
        layout = struct.Struct("<" + _SCALARS.get(self.type, "I"))
        number: int | float = layout.unpack_from(self.data.ljust(layout.size, b"\0"))[0]
        return number


class EventText:
    def __init__(self, scvd: Scvd, memory: Memory, program: Program) -> None:
        self._scvd, self._memory, self._program = scvd, memory, program

    def line(self, event: Recorded, timer_hz: int) -> str:
        when = f"{event.ticks / timer_hz:.6f} s" if timer_hz else f"tick {event.ticks}"
        where = ", in an interrupt" if event.in_interrupt else ""
        words = " ".join(
            filter(None, [self._scvd.components.get(event.id >> 8), *self._words(event)])
        )
        return printable(f"{clipped(words, _LONGEST_LINE)} (at {when}{where})")

    def _words(self, event: Recorded) -> list[str]:
        kind = self._scvd.events.get(event.id) or _OWN_EVENTS.get(event.id)
        if kind is None:
            return [f"0x{event.id:04x}", _raw(event)]
        values = self._values(kind, event.data)
        try:
            for wording in kind.wordings:
                if not wording.condition or self._number(wording.condition, values):
                    text = _SPECIFIER.sub(lambda found: self._format(found, values), wording.value)
                    return [wording.name, text]
        except (FirmhandError, ValueError, OverflowError):
            pass  # the file asks for more than we can work out; the event is still shown
        return [kind.name, _raw(event)]

    def _values(self, kind: EventType, data: bytes) -> list[_Field]:
        values, offset = [], 0
        for name in kind.value_types:
            values.append(_Field(name, data[offset:]))
            typedef = self._scvd.typedefs.get(name)
            offset += (typedef and typedef.size) or struct.calcsize("<" + _SCALARS.get(name, "I"))
        return values

    def _member(self, typedef: str, name: str) -> Member:
        found = self._scvd.typedefs.get(typedef)
        if found is None or name not in found.members:
            raise bad_expression(f"There is no {typedef}:{name}.")
        return found.members[name]

    def _inside(self, value: _Field, name: str | None) -> _Field:
        if name is None:
            return value
        member = self._member(value.type, name)
        if member.offset is None:
            raise bad_expression(f"{name} has no fixed offset.")
        length = member.count * struct.calcsize("<" + _SCALARS.get(member.type, "I"))
        return _Field(
            member.type, value.data[member.offset :][: length if member.count > 1 else None]
        )

    def _field(self, found: re.Match[str], values: list[_Field]) -> _Field:
        return self._inside(values[int(found[1]) - 1], found[2])

    def _number(self, expression: str, values: list[_Field]) -> int:
        def constant(found: re.Match[str]) -> str:
            field = self._field(found, values)
            return f"(({field.type if field.type in _SCALARS else 'uint32_t'}){field.number})"

        def enumerator(found: re.Match[str]) -> str:
            named = self._member(found[1], found[2]).enumerators
            return next((str(number) for number in named if named[number] == found[3]), "?")

        text = _VALUE.sub(constant, _ENUMERATOR.sub(enumerator, expression))
        return int(Scope(self._memory, self._program).evaluate(text))

    def _format(self, found: re.Match[str], values: list[_Field]) -> str:
        if found[0] == "%%":
            return "%"
        expression, _, described_by = (part.strip() for part in found[2].partition(","))
        if plain := _VALUE.fullmatch(expression):
            field = self._field(plain, values)
        else:
            number = self._number(expression, values)
            field = _Field("uint32_t", (number % (1 << 32)).to_bytes(_WORD_BYTES, "little"))
        typedef, _, member = described_by.partition(":")
        if found[1] == "E":
            if plain and plain[2] and not described_by:
                typedef, member = values[int(plain[1]) - 1].type, plain[2]
            named = self._member(typedef, member).enumerators
            signed = _signed(field)
            return named.get(int(field.number)) or named.get(signed) or str(signed)
        return self._shown(
            found[1], self._inside(replace(field, type=typedef), member) if member else field
        )

    def _shown(self, specifier: str, field: _Field) -> str:
        if specifier == "T" and isinstance(field.number, float):
            return f"{field.number:g}"
        match specifier:
            case "d":
                return str(_signed(field))
            case "u":
                return str(_unsigned(field))
            case "t":
                return field.data.partition(b"\0")[0].decode(errors="backslashreplace")
            case "U":
                return field.data[2 : max(field.data[:1], default=0)].decode("utf-16-le", "replace")
            case "I":
                return str(ipaddress.IPv4Address(field.data[:4]))
            case "J":
                return str(ipaddress.IPv6Address(field.data[:16]))
            case "M":
                return field.data[:6].hex("-").upper()
        address = _unsigned(field)
        if specifier in "NF" and (text := self._string(address)):
            return text
        if specifier in "SC" and (symbol := self._program.symbol_at(address & ~1)):
            return symbol.with_offset(address & ~1 if symbol.kind == "function" else address, "#x")
        return f"0x{address:x}"

    def _string(self, address: int) -> str:
        text = b""
        if address and self._program.image_at(address) and not is_device(address):
            try:
                while b"\0" not in text and len(text) < _STRING_BYTES:
                    text += self._memory.read(address + len(text), _STRING_STEP)
            except Unreadable:
                return ""
        return text.partition(b"\0")[0].decode(errors="backslashreplace")


def _unsigned(field: _Field) -> int:
    return int(field.number) % (1 << (64 if field.type.endswith("64_t") else 32))


def _signed(field: _Field) -> int:
    """A word of no stated type is taken as signed."""
    return int((field if field.type in _SCALARS else replace(field, type="int32_t")).number)


def _raw(event: Recorded) -> str:
    if event.is_values:
        return " ".join(f"0x{word:08x}" for (word,) in struct.iter_unpack("<I", event.data))
    text = event.data.rstrip(b"\0").decode("ascii", "replace")
    return f'"{text}"' if text and text.isascii() and text.isprintable() else event.data.hex(" ")
