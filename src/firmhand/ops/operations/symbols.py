"""find_symbol"""

import fnmatch
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field

from firmhand.config.values import parse_address
from firmhand.firmware.code_places import FILE_AND_LINE
from firmhand.firmware.declarations import (
    declaration_of,
    declares_function,
    image_of,
    lines_with_code,
    source_files,
)
from firmhand.firmware.peripherals.naming import register_name
from firmhand.firmware.program import Place, Program
from firmhand.firmware.symbols import Symbol
from firmhand.firmware.values import Scope
from firmhand.formats.svd import Device
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.groups import MCU
from firmhand.model.text import clipped, count, printable, suggestion
from firmhand.ops.arguments import Location, doc
from firmhand.ops.mcu.locations import locate_in
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Subject

MAX_LISTED = 500
_DEFAULT_LISTED = 30
_NEAR_NAMES = 8
_BODY_LINES = 30
_NAME_CHARACTERS = 160
_WITH_OFFSET = re.compile(r".*\w\s*\+\s*\d\w*")


@dataclass(frozen=True)
class Found:
    address: int
    name: str | None
    kind: str  # "function", "object", "label", "register", or "address" where there is no symbol
    offset: int = 0
    size: int | None = None
    linker_name: str | None = None
    section: str | None = None
    file: str | None = None
    line: int | None = None
    inlined: tuple[Place, ...] = ()  # innermost first
    elf: str | None = None  # where there are several

    def __str__(self) -> str:
        name = printable(clipped(self.name, _NAME_CHARACTERS)) if self.name else "(no symbol)"
        size = f" of {count(self.size, 'byte')}" if self.size else ""
        parts = [
            f"0x{self.address:08x} {name}{f'+0x{self.offset:x}' if self.offset else ''}",
            self.name and f"{self.kind}{size}",
            self.section and f"in {printable(self.section)}",
            Place(self.address, file=self.file, line=self.line).file_and_line,
            *(f"inlined there: {place}" for place in reversed(self.inlined)),
            self.elf,
        ]
        return ", ".join(filter(None, parts))


@dataclass(frozen=True)
class Symbols(Result):
    warning: str
    matches: list[Found]
    total: int
    notes: list[str]

    @property
    def ok(self) -> bool:
        return bool(self.matches)

    def text(self) -> str:
        return "\n".join(filter(None, [self.warning, *map(str, self.matches), *self.notes]))


@operation(Effect.READ, groups=MCU)
def find_symbol(
    subject: Subject,
    query: Annotated[Location, doc("A name, a glob (uart_*), an address or file.c:42.")],
    *,
    limit: Annotated[int, Field(ge=1, le=MAX_LISTED)] = _DEFAULT_LISTED,
) -> Symbols:
    """Look up a function and its source, a variable, address or line. Needs no board."""
    known = subject.known_firmware()
    program, query = known.program, query.strip()
    if not program.files:
        raise known.problem or FirmhandError(
            "no_elf", "Without an ELF there are no symbols.", "Set `elf` with `configure`."
        )
    if line := FILE_AND_LINE.fullmatch(query):
        matches, total, notes = _by_line(program, line[1], int(line[2]), limit)
    elif query[:1].isdigit() or _WITH_OFFSET.fullmatch(query):
        matches, total, notes = _by_address(program, locate_in(program, query).address)
    else:
        matches, total, notes = _by_name(program, query.removeprefix("&"), limit)
    if not matches:
        matches, total, notes = _otherwise(subject, program, query) or (matches, total, notes)
    if total > len(matches):
        notes.append(f"and {total - len(matches):,} more: narrow the query, or raise `limit`.")
    if known.caveat:  # otherwise the answer's last line tells of any damage
        damage = program.damage_note and f" In it, {program.damage_note}."
        notes.append(known.caveat + damage)
    return Symbols(known.warning, matches, total, notes)


_Matches = tuple[list[Found], int, list[str]]


def _by_address(program: Program, address: int) -> _Matches:
    image = program.image_at(address)
    if image is None:
        return [], 0, [f"0x{address:08x} lies outside every section of the ELF."]
    return [_at(program, address)], 1, _source(program, address)


def _otherwise(subject: Subject, program: Program, query: str) -> _Matches | None:
    """A part of a variable, or a peripheral's register: the rest of the one location syntax."""
    memory, address = _Unread(subject), parse_address(query)
    with suppress(FirmhandError):  # what was said of it as a symbol then stands
        if address is None:
            address = Scope(memory, program).evaluate(query).address
        if address is not None and program.image_at(address):
            return _by_address(program, address)
        if address is not None and (name := register_name(memory, address)):
            return [Found(address, name, "register")], 1, ["`read_peripheral` decodes it."]
    return None


@dataclass(frozen=True)
class _Unread:
    """Memory that has its SVD, and nothing to read."""

    subject: Subject

    def read(self, address: int, length: int) -> bytes:
        raise Unreadable(address, "`find_symbol` reads no board")

    def svd(self) -> Device | None:
        return self.subject.svd()


def _by_line(program: Program, file: str, line: int, limit: int) -> _Matches:
    if addresses := program.addresses_of_line(file, line):
        found = [_at(program, address) for address in addresses[:limit]]
        return found, len(addresses), _source(program, addresses[0])
    numbers = lines_with_code(program, file)
    if not numbers:
        files = {PurePosixPath(path).name for path in source_files(program)}
        near = suggestion(file, files - {file}) if files else "It has no debug information."
        return [], 0, [printable(f"The ELF has no code from a file `{file}`. {near}".strip())]
    nearest = [*[n for n in numbers if n < line][-1:], *[n for n in numbers if n > line][:1]]
    listed = " and ".join(map(str, nearest))
    return [], 0, [f"{printable(file)}:{line} has no code. The nearest with code: {listed}."]


def _by_name(program: Program, query: str, limit: int) -> _Matches:
    symbols = program.symbols_named(query)
    if not symbols:
        # A C++ name may be given with its parameters, or without its classes and namespaces.
        name = re.sub(r"(?<!operator)\(.*\)( const)?$", "", query)
        is_glob = any(sign in name for sign in "*?[")
        glob = re.compile(fnmatch.translate(name))
        symbols = [
            symbol
            for symbol in _all(program)
            if f"::{symbol.name}".endswith(f"::{name}")
            or (is_glob and (glob.match(symbol.name) or glob.match(symbol.linker_name)))
        ]
    if not symbols:
        return [], 0, [_miss(program, query)]
    symbols.sort(key=lambda symbol: (symbol.name, symbol.address))
    found = [_declared(program, symbol) for symbol in symbols[:limit]]
    return found, len(symbols), _body(program, symbols[0]) if len(symbols) == 1 else []


def _body(program: Program, symbol: Symbol) -> list[str]:
    """A function's source, as far as its braces close; a variable's first line."""
    head, lines, depth = declaration_of(program, symbol), [], 0
    for number in range(head.line, head.line + _BODY_LINES) if head.line else ():
        text = program.source_line(replace(head, line=number)).text
        if text is None:
            break
        lines += [f"  {number}  {text}"] if text else []
        depth += text.count("{") - text.count("}")
        if symbol.kind != "function" or ("}" in text and depth <= 0):
            return lines
    return [*lines, f"  (the rest is in {printable(head.file or '')})"] if lines else []


def _miss(program: Program, query: str) -> str:
    names = {symbol.name for symbol in _all(program)}
    if not names:
        return (
            "The ELF is stripped: it has no symbols. Set `elf` to the file that the linker wrote."
        )
    if any(declares_function(image, query) for image in program.images):
        gone = "it was inlined wherever it is called, or dropped as unused"
        return f"`{printable(query)}` is in the source, but has no code of its own: {gone}."
    core = query.strip("*?").lower()
    holding = sorted((name for name in names if core in name.lower()), key=lambda n: (len(n), n))
    listed = ", ".join(clipped(name, _NAME_CHARACTERS) for name in holding[:_NEAR_NAMES])
    near = f"Names that hold it: {listed}." if holding else suggestion(query, names)
    return printable(f"No symbol matches `{query}`. {near}".strip())


def _all(program: Program) -> Iterator[Symbol]:
    return (symbol for image in program.images for symbol in image.symbols)


def _at(program: Program, address: int) -> Found:
    symbol = program.symbol_at(address)
    if symbol and symbol.kind != "function":
        return replace(_declared(program, symbol), address=address, offset=address - symbol.address)
    *inlined, outermost = (each.place for each in program.activations(address))
    found = _plain(program, symbol, address)
    return replace(found, file=outermost.file, line=outermost.line, inlined=tuple(inlined))


def _declared(program: Program, symbol: Symbol) -> Found:
    place = declaration_of(program, symbol)
    return replace(_plain(program, symbol, symbol.address), file=place.file, line=place.line)


def _plain(program: Program, symbol: Symbol | None, address: int) -> Found:
    image = image_of(program, symbol) if symbol else program.image_at(address)
    section = image.section_at(address) if image else None
    elf = printable(image.elf.path.name) if image and len(program.images) > 1 else None
    found = Found(address, None, "address", section=section.name if section else None, elf=elf)
    if symbol is None:
        return found
    return replace(
        found,
        name=symbol.name,
        kind=symbol.kind,
        offset=address - symbol.address,
        size=symbol.size,
        linker_name=symbol.linker_name,
    )


def _source(program: Program, address: int) -> list[str]:
    place = program.place(address)
    text = program.source_line(place).text
    return [f"  {place.file_and_line}  {text}"] if text else []
