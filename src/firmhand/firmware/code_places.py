"""Where to stop for a function or a line."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from firmhand.firmware.dwarf.entries import Die
from firmhand.firmware.dwarf.lines import Row
from firmhand.firmware.image import Image
from firmhand.firmware.program import Program
from firmhand.firmware.sources import is_tail_of
from firmhand.firmware.thumb.code import Code
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Span
from firmhand.model.text import printable

FILE_AND_LINE = re.compile(r"(.*[^:]):(\d{1,9})")
NAME_AND_OFFSET = re.compile(r"(.+?)\s*\+\s*(0[xX][0-9a-fA-F]+|[1-9]\d*)")
_LINES_SEARCHED = 20
_MAX_PROLOGUE_BYTES = 128
_MAX_MARK_LEAD = 4


@dataclass(frozen=True)
class CodePlaces:
    addresses: tuple[int, ...]
    remark: str = ""


def find_code(code: Code, text: str) -> CodePlaces:
    """Every copy: a static function in each file that has one, and each inlined call."""
    program = code.program
    if line := FILE_AND_LINE.fullmatch(text):
        return _of_line(code, line[1], int(line[2]))
    offset = NAME_AND_OFFSET.fullmatch(text)
    name = offset[1] if offset else text
    symbols = program.symbols_named(name)
    starts = [s.address for s in symbols if s.kind != "object" and code.could_be_code(s.address)]
    if offset:
        addresses = [(start + int(offset[2], 0)) & ~1 for start in starts]
    else:
        addresses = [
            *(after_prologue(code, start) for start in starts),
            *_copies(code, name, starts),
        ]
    if addresses:
        return CodePlaces(tuple(sorted(set(addresses))))
    if symbols:
        raise _not_found(f"`{printable(name)}` is data, not code.", 'Watch it with on="write".')
    raise _not_found(
        f"The ELF has no function called `{printable(name)}`.",
        "`find_symbol` searches the names; the linker may also have dropped it.",
    )


def _not_found(seen: str, next_step: str) -> FirmhandError:
    return FirmhandError("unknown_location", seen, next_step)


def _of_line(code: Code, file: str, line: int) -> CodePlaces:
    for tried in range(line, line + _LINES_SEARCHED):
        if found := code.program.addresses_of_line(file, tried) or _inlined_at(code, file, tried):
            if tried > line + 1 and all(starts_function(code, address) for address in found):
                break  # the line is in a function that the linker dropped, or between two
            addresses = {
                after_prologue(code, a)
                if starts_function(code, a)
                else _where_shown(code, a, tried)
                for a in found
            }
            remark = f"line {line} has no code, so this is line {tried}" if tried > line else ""
            return CodePlaces(tuple(sorted(addresses)), remark)
    raise _not_found(
        f"The ELF has no code for {printable(file)}:{line}.",
        "Check the file's name, and that it is built with -g and is not optimised away.",
    )


def _inlined_at(code: Code, file: str, line: int) -> list[int]:
    """A line that only calls an inlined function has no instruction of its own."""
    found = []
    for image in code.program.images:
        for unit in image.debug.units:
            with image.debug.skipping_damage():
                if any(is_tail_of(file, path) for path in unit.lines.files.values()):
                    found += [
                        _entry(die, spans)
                        for die in unit.entries("inlined_subroutine")
                        if die.number("call_line") == line
                        and is_tail_of(file, die.file("call_file") or "")
                        and (spans := _linked(image, die))
                    ]
    return found


def _entry(inlined: Die, spans: list[Span]) -> int:
    """Its lowest address may be an instruction that was hoisted out of the loop around it."""
    entry = inlined.number("entry_pc") if "entry_pc" in inlined.attributes else None
    is_address = entry is not None and min(spans).start <= entry < max(spans).end
    return entry if entry is not None and is_address else min(spans).start


def _linked(image: Image, die: Die) -> list[Span]:
    return [span for span in die.ranges() if span.length and image.debug.is_linked(span)]


def starts_function(code: Code, address: int) -> bool:
    function = code.function_at(address)
    return function is not None and function.start == address


def _copies(code: Code, name: str, known_starts: list[int]) -> Iterator[int]:
    """Inlined calls, and clones such as name.constprop.0, which only DWARF ties to the name."""
    unqualified = name.rpartition("::")[2]
    for image in code.program.images:
        with image.debug.skipping_damage():
            units = dict.fromkeys(die.unit for die in image.debug.named(unqualified, "subprogram"))
            if units:  # with link-time optimisation the code is in a unit that names nothing
                units |= dict.fromkeys(u for u in image.debug.units if u.is_of_link_time)
            for unit in units:
                for die in unit.entries("inlined_subroutine", "subprogram"):
                    if die.name != unqualified or name not in (die.name, die.qualified_name):
                        continue
                    spans = _linked(image, die)
                    if spans and die.tag == "subprogram" and spans[0].start not in known_starts:
                        yield after_prologue(code, spans[0].start)
                    elif spans and die.tag != "subprogram":
                        yield _entry(die, spans)


def rows_in(program: Program, span: Span) -> list[Row]:
    if (image := program.image_at(span.start)) is None:
        return []
    with image.debug.skipping_damage():
        for unit in image.debug.units_at(span.start):
            if rows := [row for row in unit.lines.rows() if row.address in span]:
                return rows
    return []


def after_prologue(code: Code, start: int) -> int:
    """Where a function's first statement begins, so that its arguments are in their places."""
    function = code.function_at(start)
    rows = [row for row in rows_in(code.program, function) if row.line] if function else []
    statements = [row for row in rows if row.is_statement]
    if len(statements) < 2 or statements[1].address not in _straight_from(code, start):
        return start
    return _where_shown(code, statements[1].address, statements[1].line)


def _straight_from(code: Code, start: int) -> Iterator[int]:
    """Addresses that are sure to be reached from here."""
    address = start
    while address - start <= _MAX_PROLOGUE_BYTES:
        yield address
        found = code.at(address)
        if not found or found.is_branch or found.is_call or "pc" in found.written:
            return
        address = found.end


def _where_shown(code: Code, mark: int, line: int) -> int:
    """An optimiser may mark a line as begun a few instructions before any that belongs to it."""
    ahead = itertools.islice(_straight_from(code, mark), _MAX_MARK_LEAD)
    shown = (at for at in ahead if any(a.place.line == line for a in code.program.activations(at)))
    return next(shown, mark)
