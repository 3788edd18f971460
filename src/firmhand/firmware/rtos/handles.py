"""Naming a kernel object after the global that holds its handle, or that it lies in."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from firmhand.firmware.dwarf.cursor import DAMAGE
from firmhand.firmware.symbols import Symbol
from firmhand.firmware.values import Scope, Type
from firmhand.firmware.values.types import POINTER_BYTES
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import Segment, Span, merged
from firmhand.model.text import printable

MAX_HOLDER_BYTES = 512
MAX_SEARCHED_BYTES = 16 << 10
_GAP_BYTES = 32  # reading across a gap this small is cheaper than another round trip
_MAX_NESTING = 8


def name_objects(
    scope: Scope, objects: Collection[int], ignored: Collection[str]
) -> dict[int, str]:
    """By address, for those that have a name. `ignored` is the kernel's own tables."""
    names: dict[int, str] = {}
    for symbol, offset, word in _words_of_globals(scope, ignored) if objects else ():
        address = word & ~1  # CMSIS-RTOS marks the handle of a recursive mutex in bit 0
        if address in objects and address not in names:
            if path := _pointer_at(scope, symbol, offset):
                names[address] = path
            if len(names) == len(objects):
                break
    for address in objects:
        storage = scope.program.symbol_at(address)
        if address not in names and storage and storage.address == address:
            names[address] = printable(storage.name)
    return names


def _words_of_globals(scope: Scope, ignored: Collection[str]) -> Iterator[tuple[Symbol, int, int]]:
    """The smallest variables first, since a lone handle is the best name."""
    symbols = [
        symbol
        for image in scope.program.images
        for symbol in image.symbols
        if symbol.kind == "object"
        and POINTER_BYTES <= symbol.size <= MAX_HOLDER_BYTES
        and not symbol.address % POINTER_BYTES
        and symbol.name not in ignored
        and (section := image.section_at(symbol.address))
        and section.is_writable
    ]
    chosen, room = [], MAX_SEARCHED_BYTES
    for symbol in sorted(symbols, key=lambda symbol: symbol.size):
        if (room := room - symbol.size) >= 0:
            chosen.append(symbol)
    read = []
    for span in merged(Span(each.address, each.span.end + _GAP_BYTES) for each in chosen):
        with suppress(Unreadable):
            read.append(
                Segment(span.start, scope.memory.read(span.start, span.length - _GAP_BYTES))
            )
    for symbol in chosen:
        data = next((each.slice(symbol.span) for each in read if symbol.address in each.span), b"")
        for offset in range(0, len(data) - POINTER_BYTES + 1, POINTER_BYTES):
            yield symbol, offset, int.from_bytes(data[offset : offset + POINTER_BYTES], "little")


def _pointer_at(scope: Scope, symbol: Symbol, offset: int) -> str | None:
    """As C spells it, such as `bus.locks[1]`. None if what lies there is not a pointer."""
    image = scope.program.image_at(symbol.address)
    with suppress(FirmhandError, *DAMAGE):
        for die in image.debug.variables_at(symbol.address) if image else ():
            path = _path(scope.types.of(die), 8 * offset, _MAX_NESTING)
            return None if path is None else printable(f"{die.name or symbol.name}{path}")
    return printable(symbol.name) if symbol.size == POINTER_BYTES else None


def _path(type_: Type, offset_bits: int, depth: int) -> str | None:
    if type_.kind == "pointer":
        return None if offset_bits else ""
    if depth and type_.kind == "array" and type_.element.bits:
        index, rest = divmod(offset_bits, type_.element.bits)
        inner = _path(type_.element, rest, depth - 1)
        return None if inner is None else f"[{index}]{inner}"
    for member in type_.members if depth else ():
        rest = offset_bits - member.offset_bits
        inner = _path(member.type, rest, depth - 1) if 0 <= rest < member.type.bits else None
        if inner is not None:
            return f".{member.name}{inner}" if member.name else inner
    return None
