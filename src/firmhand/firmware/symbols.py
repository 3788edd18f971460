"""An ELF's symbol table, read with `struct` because pyelftools takes 150 times as long."""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from firmhand.firmware.names import readable
from firmhand.formats.elf import ElfFile
from firmhand.model.memory import Span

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


class _Entry(NamedTuple):
    address: int
    size: int
    kind: int
    binding: int
    name_offset: int


class SymbolTable:
    def __init__(self, elf: ElfFile) -> None:
        self._sections = [section.span for section in elf.sections if section.is_allocated]
        self._names = table = b""
        section = next((found for found in elf.sections if found.kind == "SHT_SYMTAB"), None)
        if section and section.link < len(elf.sections):
            table, self._names = elf.data(section), elf.data(elf.sections[section.link])
        self._entries = sorted(
            _Entry(
                value & ~1 if info & 15 == _FUNCTION else value, size, info & 15, info >> 4, name
            )
            for name, value, size, info, defined_in in _ENTRY.iter_unpack(
                table[: len(table) - len(table) % _ENTRY.size]
            )
            # "$t" and "$d" only mark where code and data alternate.
            if defined_in and info & 15 <= _FUNCTION and self._names[name : name + 1] not in b"$\0"
        )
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
