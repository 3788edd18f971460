"""The debug information of one ELF, and the ways into it: by code address and by name."""

import struct
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Generic, TypeVar

from firmhand.firmware.dwarf.cursor import DAMAGE, Cursor
from firmhand.firmware.dwarf.entries import Die
from firmhand.firmware.dwarf.forms import Abbreviation, read_abbreviations
from firmhand.firmware.dwarf.units import Unit
from firmhand.formats.elf import ElfFile
from firmhand.model.memory import Span

MAX_SCOPE_DEPTH = 200
_INNER_SCOPES = ("inlined_subroutine", "lexical_block", "try_block", "catch_block")
_ARANGES_HEADER_BYTES = 16

T = TypeVar("T")


class _SpanIndex(Generic[T]):
    def __init__(self, items: Iterable[tuple[Span, T]]) -> None:
        self._items = sorted(items, key=lambda item: item[0].start)
        self._starts = [span.start for span, _ in self._items]

    def at(self, address: int) -> list[T]:
        """Whatever holds the address, of the spans that start nearest below it."""
        end = bisect_right(self._starts, address)
        first = bisect_right(self._starts, self._starts[end - 1] - 1) if end else 0
        return [item for span, item in self._items[first:end] if address in span]


class DebugInfo:
    """Methods here and on `Die` raise one of `DAMAGE` where the file cannot be decoded."""

    def __init__(self, elf: ElfFile, is_linked: Callable[[Span], bool]) -> None:
        self._elf = elf
        self.is_linked = is_linked  # false for the code of a function that the linker dropped
        self.has_met_damage = False
        self.section = cache(self._read_section)
        self.abbreviations = cache(self._read_abbreviations)
        self._functions = cache(self._index_functions)

    @contextmanager
    def skipping_damage(self) -> Iterator[None]:
        """For answers that can do without a part. They can then say that it may be missing."""
        try:
            yield
        except DAMAGE:
            self.has_met_damage = True

    @cached_property
    def units(self) -> list[Unit]:
        return self._read_units(".debug_info")

    @cached_property
    def _type_units(self) -> dict[int | None, Unit]:
        return {u.type_signature: u for u in [*self.units, *self._debug_types]}

    @cached_property
    def _debug_types(self) -> list[Unit]:
        return self._read_units(".debug_types")

    def _read_units(self, section: str) -> list[Unit]:
        cursor, units = Cursor(self.section(section)), []
        with self.skipping_damage():
            while cursor.position < len(cursor.data):
                units.append(Unit(self, cursor, is_type=section == ".debug_types"))
                cursor.position = units[-1].end
        return units

    def unit_holding(self, offset: int) -> Unit:
        return self.units[bisect_right(self.units, offset, key=lambda unit: unit.offset) - 1]

    def units_at(self, address: int) -> list[Unit]:
        """More than one where the linker folded identical functions."""
        return self._listed_code.at(address) or self._unlisted_code.at(address)

    def functions_at(self, address: int) -> list[Die]:
        return [
            Die(unit, offset)
            for unit in self.units_at(address)
            for offset in self._functions(unit).at(address)
        ]

    def scopes_within(self, function: Die, address: int) -> list[Die]:
        """The function, then each inlined call and block that holds the address, inwards."""
        scopes = [function]
        while len(scopes) < MAX_SCOPE_DEPTH and (inner := _scope_holding(scopes[-1], address)):
            scopes.append(inner)
        return scopes

    def named(self, name: str, *tags: str) -> Iterator[Die]:
        """Entries of these tags with this unqualified name, at any depth, declarations included.

        A definition that takes its name from another entry is found when it is in the same unit.
        With link-time optimisation it is not: reach those through `variables_at`.
        """
        for unit in self._units_naming(name):
            yield from (die for die in unit.entries(*tags) if die.name == name)

    def variables_at(self, address: int) -> Iterator[Die]:
        """The globals and statics that start at an address, which a symbol gives for a name."""
        packed = struct.pack("<I", address)
        direct = b"\x03" + packed  # DW_OP_addr
        units = [self.unit_holding(found) for found in _find(self.section(".debug_info"), direct)]
        units += self._units_indexing(".debug_addr", "addr_base", [packed])
        for unit in dict.fromkeys(units):
            yield from (die for die in unit.entries("variable") if _fixed_address(die) == address)

    def type_with_signature(self, signature: int) -> Die:
        unit = self._type_units[signature]
        return Die(unit, unit.type_offset)

    def _units_naming(self, name: str) -> list[Unit]:
        """Searching the raw bytes for a name spares decoding the units that cannot have it."""
        spelt = name.encode() + b"\0"
        pointers = [struct.pack("<I", at) for at in _find(self.section(".debug_str"), spelt)]
        units = [
            self.unit_holding(found)
            for needle in (spelt, *pointers)
            for found in _find(self.section(".debug_info"), needle)
        ]
        units += self._units_indexing(".debug_str_offsets", "str_offsets_base", pointers)
        apart = [
            unit
            for unit in self._debug_types
            if any(unit.data.find(each, unit.offset, unit.end) >= 0 for each in (spelt, *pointers))
        ]
        return sorted(set(units), key=lambda unit: unit.offset) + apart

    def _units_indexing(self, section: str, base: str, needles: list[bytes]) -> list[Unit]:
        found = [at for needle in needles for at in _find(self.section(section), needle)]
        if not found:
            return []
        users = [unit for unit in self.units if base in unit.root.attributes]
        starts = sorted({unit.table_base(base) for unit in users})
        wanted = {starts[bisect_right(starts, at) - 1] for at in found}
        return [unit for unit in users if unit.table_base(base) in wanted]

    @cached_property
    def _address_ranges(self) -> dict[Unit, list[Span]]:
        cursor, listed = Cursor(self.section(".debug_aranges")), {}
        with suppress(*DAMAGE):
            while (start := cursor.position) < len(cursor.data):
                end = cursor.record_end()
                _version, unit = cursor.unsigned(2), self.unit_holding(cursor.unsigned())
                pairs = struct.iter_unpack("<II", cursor.data[start + _ARANGES_HEADER_BYTES : end])
                listed[unit] = [Span.at(address & ~1, size) for address, size in pairs if size]
                cursor.position = end
        return listed

    @cached_property
    def _listed_code(self) -> _SpanIndex[Unit]:
        return self._linked(self._address_ranges.items())

    @cached_property
    def _unlisted_code(self) -> _SpanIndex[Unit]:
        """Clang and armcc write no .debug_aranges."""
        found = []
        for unit in self.units:
            if unit not in self._address_ranges:
                with self.skipping_damage():
                    spans = unit.root.ranges() or [span for span, _ in unit.lines.sequences]
                    found.append((unit, spans))
        return self._linked(found)

    def _index_functions(self, unit: Unit) -> _SpanIndex[int]:
        return self._linked((die.offset, die.ranges()) for die in unit.entries("subprogram"))

    def _linked(self, owners: Iterable[tuple[T, list[Span]]]) -> _SpanIndex[T]:
        return _SpanIndex(
            (span, owner) for owner, spans in owners for span in spans if self.is_linked(span)
        )

    def _read_section(self, name: str) -> bytes:
        section = self._elf.section(name)
        return self._elf.data(section) if section else b""

    def _read_abbreviations(self, offset: int) -> dict[int, Abbreviation]:
        return read_abbreviations(Cursor(self.section(".debug_abbrev"), offset))


def _scope_holding(scope: Die, address: int) -> Die | None:
    pending = list(scope.children(*_INNER_SCOPES))
    for inner in pending:
        spans = inner.ranges()
        if any(address in span for span in spans):
            return inner
        if not spans and inner.tag == "lexical_block":
            pending += inner.children(*_INNER_SCOPES)
    return None


def _fixed_address(variable: Die) -> int | None:
    location = variable.attributes.get("location")
    if location is None or not isinstance(location.value, bytes) or not location.value:
        return None
    cursor = Cursor(location.value)
    match cursor.byte():
        case 0x03:  # DW_OP_addr
            address = cursor.unsigned()
        case 0xA1:  # DW_OP_addrx
            address = variable.unit.indexed_address(cursor.uleb())
        case _:
            return None
    return address if cursor.position == len(cursor.data) else None


def _find(data: bytes, needle: bytes) -> Iterator[int]:
    position = -1
    while (position := data.find(needle, position + 1)) >= 0:
        yield position
