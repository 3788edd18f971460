"""A unit's line table: which source line each instruction came from."""

import posixpath
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

from firmhand.firmware.dwarf.cursor import Cursor
from firmhand.firmware.dwarf.forms import FORMS, read_form
from firmhand.model.memory import Span

if TYPE_CHECKING:
    from firmhand.firmware.dwarf.units import Unit

_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN, _NEGATE_STATEMENT = range(7)
_CONST_ADD_PC, _FIXED_ADVANCE_PC = 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2
_PATH, _DIRECTORY = 1, 2
_ABSOLUTE = re.compile(r"/|[A-Za-z]:")


class Row(NamedTuple):
    address: int
    file: int  # a key of `LineTable.files`
    line: int  # 0 for code that belongs to no line
    is_statement: bool


class Sequence(NamedTuple):
    span: Span
    rows: list[tuple[int, int, int, bool]]  # the fields of `Row`; plain tuples are made faster


class LineTable:
    def __init__(self, unit: "Unit") -> None:
        self._unit = unit
        self.files: dict[int, str] = {}  # with forward slashes, whichever system built them
        self._program = Span(0, 0)
        if (offset := unit.root.number("stmt_list")) is not None:
            self._read_header(Cursor(unit.info.section(".debug_line"), offset))

    @cached_property
    def sequences(self) -> list[Sequence]:
        """Runs of contiguous code, without those that the linker dropped."""
        if not self._program.length:
            return []
        return [found for found in self._run() if self._unit.info.is_linked(found.span)]

    def row_at(self, address: int) -> Row | None:
        holding = [rows for span, rows in self.sequences if address in span]
        if len(holding) != 1:
            return None
        rows = holding[0]
        end = bisect_right(rows, address, key=itemgetter(0))
        last = Row(*rows[end - 1])
        if last.is_statement:
            return last
        # GCC gives the instruction that computes a result the line of the closing brace. Such a
        # line begins no statement and ends the code, and the statement that begins here says more.
        alike = (
            Row(*row) for row in rows[bisect_left(rows, last.address, key=itemgetter(0)) : end]
        )
        begun = [row for row in alike if row.is_statement]
        if not begun or begun[-1].file != last.file or begun[-1].line > last.line:
            return last
        not_of_a_brace = {(last.line, True), (last.line + 1, True), (last.line + 1, False)}
        is_brace = not any(row[1] == last.file and row[2:] in not_of_a_brace for row in rows)
        return begun[-1] if is_brace else last

    def rows(self) -> Iterator[Row]:
        return (Row(*row) for span, rows in self.sequences for row in rows if row[0] in span)

    def _read_header(self, cursor: Cursor) -> None:
        end = cursor.record_end()
        version = cursor.unsigned(2)
        cursor.take(2 if version >= 5 else 0)
        header_length = cursor.unsigned()
        self._program = Span(cursor.position + header_length, end)
        self._instruction_bytes = cursor.byte()
        cursor.take(1 if version >= 4 else 0)
        self._starts_as_statement = bool(cursor.byte())
        self._line_base = int.from_bytes(cursor.take(1), signed=True)
        self._line_range = cursor.byte()
        self._opcode_base = cursor.byte()
        self._operand_counts = cursor.take(self._opcode_base - 1)
        if version >= 5:
            folders = [name for name, _ in self._described_entries(cursor)]
            files = dict(enumerate(self._described_entries(cursor)))
        else:
            folders, files = ["", *iter(cursor.string, "")], {}
            for number, name in enumerate(iter(cursor.string, ""), 1):
                folder, _time, _size = cursor.uleb(), cursor.uleb(), cursor.uleb()
                files[number] = (name, folder)
        build_folder = self._unit.root.text("comp_dir") or ""
        self.files = {
            number: _joined(build_folder, folders[folder], name)
            for number, (name, folder) in files.items()
        }

    def _described_entries(self, cursor: Cursor) -> list[tuple[str, int]]:
        layout = [(cursor.uleb(), FORMS[cursor.uleb()]) for _ in range(cursor.byte())]
        entries = []
        for _ in range(min(cursor.uleb(), self._program.start - cursor.position)):
            fields = {content: read_form(cursor, form) for content, form in layout}
            folder = int(fields[_DIRECTORY].value) if _DIRECTORY in fields else 0
            entries.append((str(self._unit.resolve(fields[_PATH])), folder))
        return entries

    def _run(self) -> Iterator[Sequence]:
        data, end = self._unit.info.section(".debug_line"), self._program.end
        cursor = Cursor(data, self._program.start)
        step, first_special, line_range = (
            self._instruction_bytes,
            self._opcode_base,
            self._line_range,
        )
        address, file, line, is_statement = 0, 1, 1, self._starts_as_statement
        rows: list[tuple[int, int, int, bool]] = []
        while cursor.position < end:
            opcode = data[cursor.position]
            cursor.position += 1
            if opcode >= first_special:
                address += (opcode - first_special) // line_range * step
                line += (opcode - first_special) % line_range + self._line_base
                rows.append((address, file, line, is_statement))
            elif opcode == _SET_COLUMN:
                cursor.uleb()
            elif opcode == _COPY:
                rows.append((address, file, line, is_statement))
            elif opcode == _NEGATE_STATEMENT:
                is_statement = not is_statement
            elif opcode == _ADVANCE_LINE:
                line += cursor.sleb()
            elif opcode == _ADVANCE_PC:
                address += cursor.uleb() * step
            elif opcode == _SET_FILE:
                file = cursor.uleb()
            elif opcode == _CONST_ADD_PC:
                address += (255 - first_special) // line_range * step
            elif opcode == _FIXED_ADVANCE_PC:
                address += cursor.unsigned(2)
            elif opcode != _EXTENDED:
                for _ in range(self._operand_counts[opcode - 1]):
                    cursor.uleb()
            elif extended := cursor.take(cursor.uleb()):
                if extended[0] == _SET_ADDRESS:
                    address = int.from_bytes(extended[1:], "little") & ~1
                elif extended[0] == _END_SEQUENCE:
                    if rows:
                        yield Sequence(Span(rows[0][0], address), rows)
                    address, file, line, is_statement = 0, 1, 1, self._starts_as_statement
                    rows = []


def _joined(*parts: str) -> str:
    path = ""
    for part in parts:
        part = part.replace("\\", "/")
        path = part if _ABSOLUTE.match(part) else posixpath.join(path, part)
    return posixpath.normpath(path)
