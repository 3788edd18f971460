"""The bits that a variable must get to hold a new value. Where C would lose some, this refuses."""

from math import isfinite

from firmhand.firmware.values.display import BRIEF, show
from firmhand.firmware.values.storage import Computed
from firmhand.firmware.values.types import Type
from firmhand.firmware.values.value import Value
from firmhand.model.errors import FirmhandError
from firmhand.model.text import count, printable, suggestion


def new_bits(destination: Value, text: str, *, allow_negative: bool = False) -> int:
    """`allow_negative` is for a register, which has no sign of its own."""
    type_ = destination.type
    if type_.kind == "unknown":
        raise destination.typeless()
    if not destination.bits:
        raise _refused(f"A `{_spelt(type_)}` cannot be given a value.", "Name a part of it.")
    source = _evaluated(destination, text).referent()
    if type_.kind == "array" or type_.has_members:
        return _whole(destination, source)
    if _is_string(source):
        raise _refused(f"A `{_spelt(type_)}` cannot hold a string: only an array of char can.")
    number = source.number()
    if type_.kind == "float":
        if isfinite(number) and not isfinite(type_.decode(type_.encode(number))):
            raise _refused(f"{number} is too large for a `{_spelt(type_)}`.")
        return type_.encode(number)
    bits = 1 if type_.kind == "bool" else destination.bits
    lowest = -(1 << (bits - 1)) if type_.is_signed or allow_negative else 0
    highest = (1 << (bits - type_.is_signed)) - 1
    if not lowest <= number <= highest or number != int(number):
        field = f" of {count(bits, 'bit')}" if destination.field_bits else ""
        raise _refused(
            f"{number} does not fit: a `{_spelt(type_)}`{field} holds whole numbers from {lowest} "
            f"to {highest}.",
            "Cast the value, if cutting it is meant.",
        )
    return int(number) % (1 << destination.bits)


def _evaluated(destination: Value, text: str) -> Value:
    """An enum's own names need no scope."""
    names = destination.type.enumerators
    words = [word.strip() for word in text.split("|")]
    if all(word in names for word in words):
        number = 0
        for word in words:
            number |= names[word]
        return destination.scope.constant(number, destination.type)
    try:
        source = destination.scope.evaluate(text)
    except FirmhandError as error:
        if error.code == "unknown_name" and names:
            error.next_step = suggestion(text, names) or error.next_step
        if destination.type.kind == "array":
            error.next_step = 'A string needs its double quotes: "\\"text\\"".'
        raise
    if names and source.type.enumerators and source.type.enumerators != names:
        raise _refused(f"`{printable(text)}` belongs to `{_spelt(source.type)}`, another enum.")
    return source


def _whole(destination: Value, source: Value) -> int:
    type_ = destination.type
    if _is_string(source) and type_.kind == "array" and type_.element.size == 1:
        if source.size > destination.size:
            raise _refused(
                f"The string needs {count(source.size, 'byte')} with its terminator, and a "
                f"`{_spelt(type_)}` has {destination.size:,}."
            )
    elif _shape(source.type) != _shape(type_):
        raise _refused(
            f"A `{_spelt(type_)}` cannot be set to {show(source, BRIEF).text}.",
            "Write its members one by one, or name another object of its type.",
        )
    return source.raw()


def _shape(type_: Type) -> tuple[object, ...]:
    if type_.kind == "array":
        return (type_.length, _shape(type_.element))
    return (type_.kind, type_.size, *(member.name for member in type_.members))


def _is_string(value: Value) -> bool:
    return value.type.kind == "array" and isinstance(value.storage.only, Computed)


def _spelt(type_: Type) -> str:
    return printable(str(type_))


def _refused(seen: str, next_step: str = "") -> FirmhandError:
    return FirmhandError("bad_value", seen, next_step)
