"""Values as text and as plain JSON. Only what is shown is read."""

import itertools
from dataclasses import dataclass
from math import isfinite
from typing import TYPE_CHECKING, Any

from firmhand.firmware.peripherals.naming import register_name
from firmhand.firmware.values.errors import label_of
from firmhand.firmware.values.storage import Missing
from firmhand.firmware.values.types import Type
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import is_device
from firmhand.model.text import printable

if TYPE_CHECKING:
    from firmhand.firmware.values.value import Value

_MIN_REPEATS = 8
_HEX_FROM = 0x10000  # smaller numbers are seldom addresses or masks
_STRING_STEP_BYTES = 32
_ESCAPES = {0: "\\0", 9: "\\t", 10: "\\n", 13: "\\r", 92: "\\\\"}


@dataclass(frozen=True)
class Limits:
    scalars: int = 256  # in the whole value
    depth: int = 8
    characters: int = 200  # of each string
    is_asked_for: bool = True  # false where nobody named this value, so no device is read


FULL = Limits()
BRIEF = Limits(scalars=8, depth=2, characters=32, is_asked_for=False)


@dataclass(frozen=True)
class Shown:
    text: str
    plain: Any  # None for what cannot be had
    is_cut: bool = False


def show(value: "Value", limits: Limits = FULL) -> Shown:
    return _Display(limits).part(value, 0)


def show_or_raise(value: "Value", limits: Limits = FULL) -> Shown:
    """Raises the reason where none of the value can be had."""
    return _Display(limits).whole(value, 0)


class _Display:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._scalars_left = limits.scalars
        self._failures: list[FirmhandError] = []
        self._successes = 0

    def part(self, value: "Value", depth: int) -> Shown:
        try:
            return self.whole(value, depth)
        except FirmhandError as error:
            if (label := label_of(error)) is None:
                raise
            self._failures.append(error)
            return Shown(f"<{label}>", None)

    def whole(self, value: "Value", depth: int) -> Shown:
        kind = value.type.kind
        is_compound = kind == "array" or value.type.has_members
        self._scalars_left -= not is_compound or not value.type.size
        if isinstance(missing := value.storage.only, Missing):
            raise missing.why
        if kind == "unknown":
            raise value.typeless()
        if value.address and is_device(value.address) and not self._may_read_device(value, depth):
            # Reading a data or status register takes something from the firmware.
            return Shown(f"<device at 0x{value.address:08x}: name one register to read it>", None)
        if kind == "reference":
            return self.whole(value.referent(), depth)
        if not is_compound:
            shown = self._scalar(value)
            self._successes += 1
            return shown
        if depth > self._limits.depth:
            self._scalars_left -= 1
            return Shown("{...}", None, is_cut=True)
        failures, successes = len(self._failures), self._successes
        shown = self._array(value, depth) if kind == "array" else self._record(value, depth)
        if len(self._failures) > failures and self._successes == successes:
            raise self._failures[failures]
        return shown

    def _may_read_device(self, value: "Value", depth: int) -> bool:
        """Unless it is one named register, only where an SVD tells the guard what to refuse."""
        is_scalar = value.type.kind != "array" and not value.type.has_members
        if not self._limits.is_asked_for or (is_scalar and not depth):
            return self._limits.is_asked_for
        return register_name(value.scope.memory, value.address or 0) is not None

    def _record(self, value: "Value", depth: int) -> Shown:
        if value.type.size is None:
            return Shown(f"<{printable(str(value.type))} is not defined in the ELF>", None)
        if value.type.has_variants:
            return Shown(f"<{printable(str(value.type))}: variants are not decoded>", None)
        texts: list[str] = []
        plain: dict[str, Any] = {}
        is_cut = False
        for member in value.type.members:
            if self._scalars_left <= 0:
                return Shown("{" + ", ".join([*texts, "..."]) + "}", plain, is_cut=True)
            shown = self.part(value.field(member), depth + 1)
            is_cut |= shown.is_cut
            name = f"<{member.type}>" if member.is_base else member.name
            texts.append(f"{printable(name)} = {shown.text}" if name else shown.text)
            if name:
                plain[name] = shown.plain
            elif member.type.has_members:  # and not a bit field that only pads
                plain |= shown.plain or {}
        return Shown("{" + ", ".join(texts) + "}", plain, is_cut)

    def _array(self, value: "Value", depth: int) -> Shown:
        length = value.type.length
        if not length:
            address = value.address
            where = "" if address is None else f" at 0x{address:08x}"
            return Shown(f"<array of unknown length{where}>", None, is_cut=True)
        if _is_text(value.type.element) and (string := self._characters(value, length)):
            return string
        items: list[Shown] = []
        while len(items) < length and self._scalars_left > 0:
            at_most = self._scalars_left - 1  # an element that shows nothing counts too
            items.append(self.part(value[len(items)], depth + 1))
            self._scalars_left = min(self._scalars_left, at_most)
        texts = []
        for text, run in itertools.groupby(item.text for item in items):
            times = len(list(run))
            texts += [f"{text} <{times} times>"] if times >= _MIN_REPEATS else [text] * times
        if unseen := length - len(items):
            texts.append(f"... {unseen:,} more")
        is_cut = bool(unseen) or any(item.is_cut for item in items)
        return Shown("{" + ", ".join(texts) + "}", [item.plain for item in items], is_cut)

    def _characters(self, value: "Value", length: int) -> Shown | None:
        """None where only some of them can be had. What follows a terminator is shown too."""
        size = min(length, self._limits.characters)
        try:
            data = value.storage.read(value.scope.memory, 8 * size).to_bytes(size, "little")
        except FirmhandError as error:
            if label_of(error) is None:
                raise
            return None
        self._successes += 1
        data = data.rstrip(b"\0")
        self._scalars_left -= 1 + len(data) // 8
        more = f"... {length - size:,} more" if size < length else ""
        return Shown(_quoted(data) + more, data.decode(errors="backslashreplace"), bool(more))

    def _scalar(self, value: "Value") -> Shown:
        type_ = value.type
        if type_.kind == "void":
            return Shown("void", None)
        if type_.kind == "function":
            return Shown(_address(value, value.address or 0), value.address)
        if not value.storage.is_plain:
            return Shown("<pointer optimised out; `*` shows its target>", None)
        number = value.number()
        if isinstance(number, float):
            text = _shortest(type_, number)
            return Shown(text, float(text) if isfinite(number) else text)
        if type_.kind == "pointer":
            return self._pointer(value, number)
        if type_.kind == "bool" and number in (0, 1):
            return Shown("true" if number else "false", bool(number))
        if type_.kind == "enum":
            return Shown(printable(_enumerated(type_, number)), number)
        if _is_text(type_):
            return Shown(f"{number} " + _quoted(bytes([number % 256]), "'"), number)
        is_mask = not type_.is_signed and number >= _HEX_FROM
        return Shown(f"{number} (0x{number:x})" if is_mask else str(number), number)

    def _pointer(self, value: "Value", address: int) -> Shown:
        text = _address(value, address)
        if not address or not _is_text(value.type.target) or is_device(address):
            return Shown(text, address)
        data, limit = b"", self._limits.characters
        try:
            while 0 not in data and len(data) <= limit and not is_device(at := address + len(data)):
                data += value.scope.memory.read(at, _STRING_STEP_BYTES - at % _STRING_STEP_BYTES)
        except Unreadable as error:
            return Shown(f"{text} {_quoted(data) if data else ''}<{label_of(error)}>", address)
        string, ended, _ = data[: limit + 1].partition(b"\0")
        self._scalars_left -= len(string) // 8
        return Shown(
            f"{text} {_quoted(string[:limit])}{'' if ended else '...'}", address, not ended
        )


def _is_text(type_: Type | None) -> bool:
    """`uint8_t` and its like are bytes, though C makes them of `char`."""
    if type_ is None or not type_.is_character:
        return False
    return not any(sign in type_.name.lower() for sign in ("8", "byte", "signed"))


def _address(value: "Value", address: int) -> str:
    target = value.type.target if value.type.kind == "pointer" else None
    start = address & ~1 if target and target.kind == "function" else address
    symbol = value.scope.program.symbol_at(start) if address else None
    return f"0x{address:08x}" + (f" <{symbol.with_offset(start)}>" if symbol else "")


def _shortest(type_: Type, number: float) -> str:
    """The fewest digits that give the same bits back."""
    for digits in range(1, 18):
        if type_.encode(rounded := float(f"{number:.{digits}g}")) == type_.encode(number):
            return repr(rounded)
    return repr(number)


def _enumerated(type_: Type, number: int) -> str:
    if name := next((name for name, each in type_.enumerators.items() if each == number), None):
        return name
    flags = {each: name for name, each in type_.enumerators.items() if each}
    single = [each for each in flags if each > 0 and each.bit_count() == 1]
    # 0, 1, 2, 3 is a count; masks made of flags are allowed only beside a gap.
    is_count = sorted(flags) == list(range(1, len(flags) + 1))
    if is_count or number <= 0 or any(each & ~sum(single) for each in flags):
        return str(number)
    names = [flags[each] for each in single if number & each]
    rest = [f"0x{unknown:x}"] if (unknown := number & ~sum(single)) else []
    return " | ".join(names + rest) if names else str(number)


def _quoted(data: bytes, quote: str = '"') -> str:
    def escaped(character: str) -> str:
        if ord(character) in _ESCAPES or character == quote:
            return _ESCAPES.get(ord(character), f"\\{quote}")
        if character.isprintable():
            return character
        return "".join(f"\\x{byte:02x}" for byte in character.encode(errors="surrogateescape"))

    return quote + "".join(map(escaped, data.decode(errors="surrogateescape"))) + quote
