"""The one location syntax: 0x20000010, symbol, symbol+4, file.c:42."""

import re
from dataclasses import dataclass

from firmhand.config.values import parse_number
from firmhand.firmware.program import Program
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import ADDRESS_SPACE, Span
from firmhand.model.text import printable
from firmhand.ops.arguments import bad_argument
from firmhand.ops.subject import Subject

_FILE_AND_LINE = re.compile(r"(.*[^:]):(\d{1,9})")
_SYMBOL_AND_OFFSET = re.compile(r"&?(.+?)\s*(?:\+\s*(0[xX][0-9a-fA-F]+|[1-9]\d*|0))?")


@dataclass(frozen=True)
class Located:
    address: int
    size: int | None = None  # where the name implies one
    warning: str = ""  # what the answer must begin with

    def span(self, length: int) -> Span:
        if self.address + length > ADDRESS_SPACE:
            raise bad_argument("The range runs past the end of the 32-bit address space.")
        return Span.at(self.address, length)


def locate(subject: Subject, text: str, *, to_change: bool = False) -> Located:
    text = text.strip()
    if text[:1].isdigit() and not _FILE_AND_LINE.fullmatch(text):
        return Located(_address(text))
    firmware = subject.firmware()
    if to_change:
        firmware.confirm_whole(subject.memory)
        if firmware.warning:
            raise firmware.mismatch_error()
    program = firmware.program_as_built
    if not program.files:
        raise next(iter(firmware.candidates.problems), None) or FirmhandError(
            "no_elf",
            f"`{printable(text)}` is not an address, and without an ELF there are no symbols.",
            "Set `elf` with `configure`, or give an address such as 0x20000010.",
        )
    address, size = _by_name(program, text)
    return Located(address, size, firmware.warning)


def _address(text: str) -> int:
    try:
        address: int = parse_number(text)
    except ValueError as error:
        raise bad_argument(f"{error}.") from None
    if address >= ADDRESS_SPACE:
        raise bad_argument(f"{text} lies outside the 32-bit address space.")
    return address


def _by_name(program: Program, text: str) -> tuple[int, int | None]:
    if line := _FILE_AND_LINE.fullmatch(text):
        found = dict.fromkeys(program.addresses_of_line(line[1], int(line[2])), 0)
        offset = 0
    else:
        parts = _SYMBOL_AND_OFFSET.fullmatch(text)
        name, offset = (parts[1], int(parts[2] or "0", 0)) if parts else (text, 0)
        found = {symbol.address: symbol.size for symbol in program.symbols_named(name)}
    if not found:
        what = "code for" if line else "symbol called"
        raise FirmhandError(
            "unknown_location",
            f"The ELF has no {what} `{printable(text)}`.",
            "Check the spelling; the compiler may also have optimised it away.",
        )
    if len(found) > 1:
        raise FirmhandError(
            "ambiguous_location",
            f"`{printable(text)}` is at {', '.join(f'0x{at:08x}' for at in list(found)[:8])}.",
            "Give the address that you mean.",
        )
    ((address, size),) = found.items()
    return address + offset, size - offset if size > offset else None


def symbol_and_offset(program: Program, address: int) -> str | None:
    if symbol := program.symbol_at(address):
        return f"{printable(symbol.name)}+{address - symbol.address}".removesuffix("+0")
    return None
