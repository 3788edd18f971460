"""One ELF of a program, with the tables that are built from it on first use."""

from functools import cached_property

from firmhand.firmware.dwarf.call_frames import CallFrames
from firmhand.firmware.dwarf.entries import Die
from firmhand.firmware.dwarf.info import DebugInfo
from firmhand.firmware.symbols import SymbolTable
from firmhand.formats.elf import ElfFile, Section
from firmhand.model.memory import Span


class Image:
    def __init__(self, elf: ElfFile) -> None:
        self.elf = elf
        self.debug = DebugInfo(elf, self._is_linked)
        self._sections = [section for section in elf.sections if section.is_allocated]

    @cached_property
    def symbols(self) -> SymbolTable:
        return SymbolTable(self.elf)

    @cached_property
    def call_frames(self) -> CallFrames:
        return CallFrames(self.debug.section(".debug_frame"), self._is_linked)

    def section_at(self, address: int) -> Section | None:
        return next((section for section in self._sections if address in section.span), None)

    def constant_bytes(self, address: int, length: int) -> bytes | None:
        """Code or read-only data, which need not be fetched from the target."""
        section = self.section_at(address)
        if section is None or (section.is_writable and not section.is_code):
            return None
        start = section.offset + address - section.span.start
        fits = start + length <= section.in_file.end
        return self.elf.content[start : start + length] if fits else None

    def is_code(self, address: int) -> bool:
        """Code sections also hold vectors and constants, so symbols decide where there are any."""
        if symbol := self.symbols.at(address):
            return symbol.kind == "function"
        section = self.section_at(address)
        return bool(section and section.is_code and not self.symbols.is_marked_as_data(address))

    def scopes_at(self, address: int) -> list[Die]:
        """The function, then the inlined calls and blocks around an address, inwards."""
        with self.debug.skipping_damage():
            functions = self.debug.functions_at(address)
            if len(functions) > 1 and (symbol := self.symbols.at(address)):
                functions.sort(key=lambda function: function.qualified_name != symbol.name)
            if functions:
                return self.debug.scopes_within(functions[0], address)
        return []

    def _is_linked(self, code: Span) -> bool:
        """Linkers move the debug information of dropped functions to 0, or out of the image."""
        if code.start:
            return self.section_at(code.start) is not None
        first, last = self.symbols.at(0), self.symbols.at(code.end - 1)
        if first is None or last is None:
            return False
        return first.kind == last.kind == "function" and last.span.end == code.end
