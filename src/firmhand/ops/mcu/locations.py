"""The one location syntax: 0x20000010, symbol+4, file.c:42, GPIOA.ODR or a C expression."""

import re
from dataclasses import dataclass, replace

from firmhand.config.values import parse_number
from firmhand.firmware.code_places import FILE_AND_LINE
from firmhand.firmware.program import Program
from firmhand.firmware.values.syntax import is_lvalue, parse, uses_elf
from firmhand.formats.svd import Named
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import ADDRESS_SPACE, Span
from firmhand.model.text import printable
from firmhand.ops.arguments import bad_argument
from firmhand.ops.mcu.viewpoint import Viewpoint, names_only_peripherals, require_elf
from firmhand.ops.subject import Subject

_NUMBER = re.compile(r"\d\w*")
_SYMBOL_AND_OFFSET = re.compile(r"&?(.+?)\s*(?:\+\s*(0[xX][0-9a-fA-F]+|[1-9]\d*|0))?")


@dataclass(frozen=True)
class Located:
    address: int
    size: int | None = None  # where the name implies one
    warning: str = ""  # what the answer must begin with
    named: Named | None = None  # where it is a peripheral's register

    def span(self, length: int) -> Span:
        if self.address + length > ADDRESS_SPACE:
            raise bad_argument("The range runs past the end of the 32-bit address space.")
        return Span.at(self.address, length)


def locate(subject: Subject, text: str, *, to_change: bool = False) -> Located:
    text = text.strip()
    if _NUMBER.fullmatch(text):
        return Located(_address(text))
    firmware = subject.firmware()
    program, (name, _) = firmware.program_as_built, _name_and_offset(text)
    if not FILE_AND_LINE.fullmatch(text) and not program.symbols_named(name):
        return _by_expression(subject, text, to_change=to_change)
    require_elf(subject, text, to_change=to_change)
    return replace(locate_in(program, text), warning=firmware.warning)


def locate_in(program: Program, text: str) -> Located:
    """By the ELF alone, and so without expressions, which read the target."""
    text = text.strip()
    if _NUMBER.fullmatch(text):
        return Located(_address(text))
    if line := FILE_AND_LINE.fullmatch(text):
        found = dict.fromkeys(program.addresses_of_line(line[1], int(line[2])), 0)
        return Located(*_only(text, found, 0))
    name, offset = _name_and_offset(text)
    return Located(*_only(text, {s.address: s.size for s in program.symbols_named(name)}, offset))


def _name_and_offset(text: str) -> tuple[str, int]:
    parts = _SYMBOL_AND_OFFSET.fullmatch(text)
    return (parts[1], int(parts[2] or "0", 0)) if parts else (text, 0)


def _by_expression(subject: Subject, text: str, *, to_change: bool) -> Located:
    """An object stands for its own place, as a symbol does; any other value is an address."""
    try:
        tree = parse(text)
        if uses_elf(tree):
            require_elf(subject, text, to_change=to_change)
        viewpoint = Viewpoint(subject)
        if named := viewpoint.register(text):
            if named.field and to_change:
                raise bad_argument(f"{named} is only a part of a register.", "Use `write_value`.")
            return Located(named.register.address, named.register.span.length, named=named)
        value = viewpoint.evaluate(text)[0].referent()
    except FirmhandError as error:
        if error.code not in ("unknown_name", "bad_expression"):
            raise
        seen = f"`{printable(text)}` is not a location. {error.seen}"
        raise FirmhandError("unknown_location", seen, error.next_step) from None
    warning = subject.firmware().warning if uses_elf(tree) else ""
    if value.address is not None:
        return Located(value.address, value.size or None, warning)
    address = int(value)
    if is_lvalue(tree) and not text.startswith("$") and not names_only_peripherals(subject, text):
        raise FirmhandError(
            "unknown_location",
            f"`{printable(text)}` is not kept in memory, so it has no address.",
            "`evaluate` shows it. For what a pointer points to, put `*` before it.",
        )
    if value.type.kind == "float" or not 0 <= address < ADDRESS_SPACE:
        raise bad_argument(f"`{printable(text)}` is {value.text()}, which is not an address.")
    is_code = value.type.kind == "pointer" and value.type.element.kind == "function"
    return Located(address & ~1 if is_code else address, None, warning)


def _address(text: str) -> int:
    try:
        address: int = parse_number(text)
    except ValueError as error:
        raise bad_argument(f"{error}.") from None
    if address >= ADDRESS_SPACE:
        raise bad_argument(f"{text} lies outside the 32-bit address space.")
    return address


def _only(text: str, found: dict[int, int], offset: int) -> tuple[int, int | None]:
    if not found:
        raise FirmhandError(
            "unknown_location",
            f"The ELF has no code for `{printable(text)}`.",
            "Check the spelling; the compiler may also have optimised it away.",
        )
    if len(found) > 1:
        raise FirmhandError(
            "ambiguous_location",
            f"`{printable(text)}` is at {', '.join(f'0x{at:08x}' for at in list(found)[:8])}.",
            "Give the address that you mean, or `'file.c'::name` for a static.",
        )
    ((address, size),) = found.items()
    return address + offset, size - offset if size > offset else None
