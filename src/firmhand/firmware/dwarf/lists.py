"""Range lists and location lists, which differ only in the expression after each range."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from firmhand.firmware.dwarf.cursor import Cursor
from firmhand.firmware.dwarf.forms import Attribute
from firmhand.model.memory import ADDRESS_SPACE, Span

if TYPE_CHECKING:
    from firmhand.firmware.dwarf.units import Unit

_NEW_BASE = 0xFFFFFFFF
_COMMON_KINDS = ("end", "base_addressx", "startx_endx", "startx_length", "offset_pair")
_RANGE_KINDS = (*_COMMON_KINDS, "base_address", "start_end", "start_length")
_LOCATION_KINDS = (*_COMMON_KINDS, "default", "base_address", "start_end", "start_length")


def range_list(unit: "Unit", attribute: Attribute) -> Iterator[Span]:
    if unit.version < 5:
        return _pairs(unit, Cursor(unit.info.section(".debug_ranges"), int(attribute.value)))
    return _entries(unit, _open(unit, attribute, "rnglists"), _RANGE_KINDS)


def location_list(unit: "Unit", attribute: Attribute) -> Iterator[tuple[Span, bytes]]:
    if unit.version < 5:
        cursor = Cursor(unit.info.section(".debug_loc"), int(attribute.value))
        return ((span, cursor.take(cursor.unsigned(2))) for span in _pairs(unit, cursor))
    cursor = _open(unit, attribute, "loclists")
    return ((span, cursor.take(cursor.uleb())) for span in _entries(unit, cursor, _LOCATION_KINDS))


def _open(unit: "Unit", attribute: Attribute, table: str) -> Cursor:
    section, base, offset = f".debug_{table}", f"{table}_base", int(attribute.value)
    if attribute.form.endswith("listx"):
        offset = unit.table_base(base) + unit.indexed(section, base, offset)
    return Cursor(unit.info.section(section), offset)


def _pairs(unit: "Unit", cursor: Cursor) -> Iterator[Span]:
    base = unit.root.number("low_pc") or 0
    while (pair := (cursor.unsigned(), cursor.unsigned())) != (0, 0):
        if pair[0] == _NEW_BASE:
            base = pair[1]
        else:
            yield Span(base + pair[0], base + pair[1])


def _entries(unit: "Unit", cursor: Cursor, kinds: tuple[str, ...]) -> Iterator[Span]:
    def address(kind: str) -> int:
        return unit.indexed_address(cursor.uleb()) if "x" in kind else cursor.unsigned()

    base = unit.root.number("low_pc") or 0
    while (kind := kinds[cursor.byte()]) != "end":
        if kind.startswith("base"):
            base = address(kind)
        elif kind == "offset_pair":
            yield Span(base + cursor.uleb(), base + cursor.uleb())
        elif kind == "default":
            yield Span(0, ADDRESS_SPACE)
        elif kind.endswith("length"):
            yield Span.at(address(kind), cursor.uleb())
        else:
            yield Span(address(kind), address(kind))
