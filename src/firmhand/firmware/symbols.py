"""An ELF's symbol table, read with `struct` because pyelftools takes 150 times as long."""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from firmhand.firmware.names import readable
from firmhand.formats.elf import ElfFile
from firmhand.model.memory import Span
from firmhand.model.text import printable

_ENTRY = struct.Struct("<IIIBxH")
_LABEL, _OBJECT, _FUNCTION = range(3)
_LOCAL, _GLOBAL, _WEAK = range(3)
_KINDS: tuple[Literal["label", "object", "function"], ...] = ("label", "object", "function")
_MAX_NESTED_SYMBOLS = 32  # entry points and labels inside one hand-written function


@dataclass(frozen=True)
class Symbol:
    name: str
    address: int  # without the Thumb bit
    size: int
    kind: Literal["function", "object", "label"]
    linker_name: str

    @property
    def span(self) -> Span:
        return Span.at(self.address, self.size)

    def with_offset(self, address: int, style: Literal["d", "#x"] = "d") -> str:
        """Its printable name, and how far into it an address lies."""
        offset = address - self.address
        return printable(self.name) + (f"+{offset:{style}}" if offset else "")


class _Entry(NamedTuple):
    address: int
    size: int
    kind: int
    binding: int
    name_offset: int


class SymbolTable:
    def __init__(self, elf: ElfFile) -> None:
        self._sections = [section.span for section in elf.sections if section.is_allocated]
        code_sections = {index for index, found in enumerate(elf.sections) if found.is_code}
        self._names = table = b""
        section = next((found for found in elf.sections if found.kind == "SHT_SYMTAB"), None)
        if section and section.link < len(elf.sections):
            table, self._names = elf.data(section), elf.data(elf.sections[section.link])
        self._entries: list[_Entry] = []
        labels: list[_Entry] = []  # in code sections
        marks: list[tuple[int, bool]] = []  # "$t" and "$d" show where code and data alternate
        whole_entries = table[: len(table) - len(table) % _ENTRY.size]
        for name, value, size, info, defined_in in _ENTRY.iter_unpack(whole_entries):
            initial, kind = self._names[name : name + 2], info & 0xF
            if not defined_in or kind > _FUNCTION or initial[:1] in (b"", b"\0"):
                continue
            if initial not in (b"$t", b"$d", b"$a"):
                address = value & ~1 if kind == _FUNCTION else value
                is_label = kind == _LABEL and defined_in in code_sections
                entry = _Entry(address, size, kind, info >> 4, name)
                (labels if is_label else self._entries).append(entry)
            elif defined_in in code_sections:
                marks.append((value, initial == b"$t"))
        self._marks = sorted(marks)
        # Vendors' start-up files give Default_Handler a size but no type.
        self._entries += [
            label._replace(kind=_FUNCTION)
            if label.size and not self.is_marked_as_data(label.address)
            else label
            for label in labels
        ]
        self._entries.sort()
        self._placed = [entry for entry in self._entries if entry.size or entry.kind == _FUNCTION]
        self._starts = [entry.address for entry in self._placed]
        self.has_functions = any(entry.kind == _FUNCTION for entry in self._placed)

    def __iter__(self) -> Iterator[Symbol]:
        return map(self._symbol, self._entries)

    def at(self, address: int) -> Symbol | None:
        """The function or object that holds an address. Of aliases, the one that is not weak."""
        end = bisect_right(self._starts, address)
        if not end:
            return None
        first = bisect_left(self._starts, self._starts[max(0, end - _MAX_NESTED_SYMBOLS)])
        holding = [e for e in self._placed[first:end] if address < e.address + self._size(e)]
        best = max(
            holding,
            key=lambda e: (e.size > 0, e.address, e.binding != _WEAK, e.binding == _GLOBAL),
            default=None,
        )
        return self._symbol(best) if best else None

    def is_marked_as_data(self, address: int) -> bool:
        """For an address in a code section: a literal pool, a branch table or a constant."""
        end = bisect_right(self._marks, (address, True))
        return end > 0 and not self._marks[end - 1][1]

    def starting_at(self, address: int) -> list[Symbol]:
        first, end = bisect_left(self._starts, address), bisect_right(self._starts, address)
        return [self._symbol(entry) for entry in self._placed[first:end]]

    def named(self, name: str) -> list[Symbol]:
        """By linker name or readable name, which finds overloads and a function's statics too."""
        # Every mangling keeps a plain last component as it is, so few names need demangling.
        last = name.rpartition("::")[2]
        needle = last.encode() if last.isidentifier() and last != "operator" else b""
        if needle not in self._names:
            return []
        symbols = (self._symbol(e) for e in self._entries if needle in self._linker_name(e))
        return [symbol for symbol in symbols if name in (symbol.name, symbol.linker_name)]

    def _symbol(self, entry: _Entry) -> Symbol:
        name = self._linker_name(entry).decode(errors="replace")
        return Symbol(readable(name), entry.address, self._size(entry), _KINDS[entry.kind], name)

    def _linker_name(self, entry: _Entry) -> bytes:
        return self._names[entry.name_offset : self._names.find(0, entry.name_offset)]

    def _size(self, entry: _Entry) -> int:
        """Assembly often leaves a function's size out: it then reaches the next symbol."""
        if entry.size or entry.kind != _FUNCTION:
            return entry.size
        section = next((span for span in self._sections if entry.address in span), None)
        if section is None:
            return 0
        following = bisect_right(self._starts, entry.address)
        return min([section.end, *self._starts[following : following + 1]]) - entry.address
